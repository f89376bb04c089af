#include "loaders/export/claims.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/sha256.h"
#include "database/value_text.h"
#include "loaders/export/name.h"
#include "loaders/own_table.h"

namespace windlass::loaders::exports {
namespace {

constexpr std::string_view kClaims = "windlass_exports";

Window WindowAt(const std::vector<Scalar>& row) {
  return {database::ParseInteger(FormatScalar(row[0])).value_or(0),
          database::ParseInteger(FormatScalar(row[1])).value_or(0)};
}

absl::StatusOr<std::vector<Claim>> ReadClaims(const OwnTable& table, Window within) {
  WL_ASSIGN(const database::Rows rows,
            table.Query("SELECT window_begin, window_end, name FROM {} WHERE plan = :plan AND step "
                        "= :step AND window_end > :begin AND window_begin + 0 < :end ORDER BY 2",
                        {{"begin", within.begin}, {"end", within.end}}));
  std::vector<Claim> claims;
  claims.reserve(rows.values.size());
  for (const auto& row : rows.values) claims.push_back({WindowAt(row), FormatScalar(row[2]), true});
  return claims;
}

// Adds a claim without a name for each part of `window` that has none.
std::vector<Claim> WithRest(std::vector<Claim> known, Window window) {
  std::vector<Claim> all;
  for (Claim& claim : known) {
    if (window.begin < claim.window.begin) all.push_back({{window.begin, claim.window.begin}});
    window.begin = claim.window.end;
    all.push_back(std::move(claim));
  }
  if (!window.empty()) all.push_back({window});
  return all;
}

absl::Status RefuseTakenName(const Attempt& attempt, const OwnTable& table, const Claim& claim,
                             const std::string& path) {
  WL_ASSIGN(const database::Rows owners,
            table.Query("SELECT window_begin, window_end, plan, step FROM {} WHERE path_hash = :it",
                        {{"it", HexSha256(path)}}));
  if (owners.values.empty()) {
    if (access(path.c_str(), F_OK) != 0) return absl::OkStatus();
    return With(Failed(fmt::format("{} exists, and the warehouse has no record that this step "
                                   "wrote it",
                                   claim.name)),
                Detail::kNext,
                "move it away, with any files of later windows, or change `export`; then run "
                "`windlass run`");
  }
  const std::vector<Scalar>& owner = owners.values[0];
  if (owner[2] != Scalar(attempt.plan.name) || owner[3] != Scalar(attempt.step.id)) {
    return With(Failed(fmt::format("{} is a file of `{}` in the plan `{}`", claim.name,
                                   FormatScalar(owner[3]), FormatScalar(owner[2]))),
                Detail::kNext,
                "give `export` a name of its own, as with {project} or a var; then run "
                "`windlass run`");
  }
  if (WindowAt(owner) == claim.window) return absl::OkStatus();  // only the spelling is new
  return With(
      Failed(fmt::format("{} is the file of the window {}, and {} would get the same name",
                         claim.name, FormatWindow(WindowAt(owner)), FormatWindow(claim.window))),
      Detail::kNext,
      "put more of the time into `export`, as in {window_begin:%FT%H%M%S}, and run "
      "`windlass run`;\nfor one file a day from then on, set `align = \"1d\"`");
}

absl::StatusOr<std::vector<Claim>> ClaimInTransaction(Attempt& attempt) {
  const plan::Step& step = attempt.step;
  const OwnTable table(attempt.warehouse, kClaims, attempt.plan.name, step.id);
  const Window window{attempt.window.begin + step.lookback, attempt.window.end};
  WL_ASSIGN(std::vector<Claim> known, ReadClaims(table, window));
  std::vector<Claim> claims = WithRest(std::move(known), window);
  for (Claim& claim : claims) {
    WL_ASSIGN(std::string name,
              NameOfFile(attempt.plan, step, BindWindow(step, attempt.bindings, claim.window)));
    if (name == claim.name) continue;
    claim.name = std::move(name);
    const std::string path = PathOfFile(attempt.plan, claim.name);
    WL_TRY(RefuseTakenName(attempt, table, claim, path));
    WL_TRY(table.Execute(claim.old ? "UPDATE {} SET name = :name, path_hash = :hash WHERE plan = "
                                     ":plan AND step = :step AND window_end = :end"
                                   : "INSERT INTO {} (plan, step, window_begin, window_end, name, "
                                     "path_hash) VALUES (:plan, :step, :begin, :end, :name, :hash)",
                         {{"begin", claim.window.begin},
                          {"end", claim.window.end},
                          {"name", claim.name},
                          {"hash", HexSha256(path)}}));
  }
  WL_TRY(attempt.warehouse.Commit());
  return claims;
}

}  // namespace

absl::StatusOr<std::vector<Claim>> ClaimFiles(Attempt& attempt) {
  for (bool again = false;; again = true) {
    WL_TRY(attempt.warehouse.Begin(database::Durability::kNow));
    absl::StatusOr<std::vector<Claim>> claims = ClaimInTransaction(attempt);
    if (claims.ok()) return claims;
    attempt.warehouse.Rollback();
    // Another host may have claimed the window just now.
    if (again || !DetailOf(claims.status(), Detail::kCode).starts_with("23")) return claims;
  }
}

absl::Status ResetClaims(const plan::Plan& plan, database::Connection& warehouse) {
  for (const plan::Step& step : plan.steps) {
    if (!step.traits().exports) continue;
    const OwnTable table(warehouse, kClaims, plan.name, step.id);
    WL_ASSIGN(const std::vector<Claim> claims, ReadClaims(table, {-kNever, kNever}));
    for (const Claim& claim : claims) {
      if (access(PathOfFile(plan, claim.name).c_str(), F_OK) == 0 || errno != ENOENT) continue;
      WL_TRY(
          table.Execute("DELETE FROM {} WHERE plan = :plan AND step = :step AND window_end = :end",
                        {{"end", claim.window.end}}));
    }
  }
  return absl::OkStatus();
}

absl::Status ForgetClaims(const plan::Plan& plan, const std::string& step,
                          database::Connection& warehouse) {
  return OwnTable(warehouse, kClaims, plan.name, step).Forget();
}

absl::Status RenameClaims(const plan::Plan& plan, const std::string& from, const std::string& to,
                          database::Connection& warehouse) {
  return OwnTable(warehouse, kClaims, plan.name, from).Rename(to);
}

}  // namespace windlass::loaders::exports
