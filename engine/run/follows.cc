#include "engine/run/follows.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <utility>

#include "base/log.h"
#include "database/tables.h"
#include "engine/messages.h"
#include "replay/follows.h"
#include "replay/window.h"
#include "sql/cube_sql.h"

namespace windlass::engine {
namespace {

std::string PlansTable(database::Connection& warehouse) {
  return warehouse.receipts().Qualified("windlass_plans");
}

// A line for each followed plan, and one with a tab for each step. No name holds either character.
std::string EncodeRoster(const replay::Roster& roster) {
  std::string text;
  for (const std::string& other : roster.follows) text += other + "\n";
  for (const auto& [step, start] : roster.starts) text += fmt::format("{}\t{}\n", step, start);
  return text;
}

absl::StatusOr<replay::Rosters> ReadRosters(database::Connection& warehouse) {
  replay::Rosters rosters;
  WL_ASSIGN(const auto installed, warehouse.tables().Describe(PlansTable(warehouse)));
  if (!installed) return rosters;
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query("SELECT plan, roster FROM " + PlansTable(warehouse), {},
                            database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    replay::Roster& roster = rosters[FormatScalar(row[0])];
    const std::string text = FormatScalar(row[1]);
    for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      const size_t tab = line.find('\t');
      if (tab == absl::string_view::npos) {
        roster.follows.emplace_back(line);
      } else if (!absl::SimpleAtoi(line.substr(tab + 1),
                                   &roster.starts[std::string(line.substr(0, tab))])) {
        return With(Failed(fmt::format("the row of `{}` in `windlass_plans` is damaged",
                                       FormatScalar(row[0]))),
                    Detail::kNext, "delete the row, and run that plan");
      }
    }
  }
  return rosters;
}

// Receipts are read through a connection of their own plan.
absl::StatusOr<std::map<std::string, Receipt>> ReceiptsOfPlan(Invocation& invocation,
                                                              const std::string& other) {
  const Context& context = invocation.context();
  database::Settings settings = loaders::SettingsOf(
      context.plan, context.plan.warehouse,
      invocation.recorder().previewing() ? database::Role::kInspector : database::Role::kWarehouse);
  settings.plan = other;
  WL_ASSIGN(const auto connection, context.world.Connect(settings, Watch{&context.world.stop}));
  WL_ASSIGN(database::Receipts found, connection->receipts().Read(false));
  return std::move(found.by_step);
}

absl::StatusOr<schemas::FollowedT> FindFollowed(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  if (plan.follows.empty()) return schemas::FollowedT();
  WL_ASSIGN(const replay::Rosters rosters, ReadRosters(invocation.warehouse()));
  std::map<std::string, std::map<std::string, Receipt>> receipts;
  for (const std::string& other : plan.follows) {
    if (!rosters.contains(other)) continue;
    WL_ASSIGN(receipts[other], ReceiptsOfPlan(invocation, other));
  }
  return replay::FurthestBehind(plan, rosters, receipts);
}

}  // namespace

absl::Status RefuseCircle(const plan::Plan& plan, database::Connection& warehouse) {
  if (plan.follows.empty()) return absl::OkStatus();
  WL_ASSIGN(const replay::Rosters rosters, ReadRosters(warehouse));
  const std::vector<std::string> circle = replay::FindCircle(plan, rosters);
  if (circle.empty()) return absl::OkStatus();
  return BadInput(Diagnostic{
      .headline = fmt::format("`follows` makes a circle: {}", fmt::join(circle, " -> ")),
      .place = plan.file,
      .cause = "each of these plans would wait for the next, for ever",
      .safe = "nothing was loaded",
      .next = "take one plan out of a `follows`; if that is in another plan, run that one first"}
                      .Text());
}

absl::Status PublishRoster(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  database::Connection& warehouse = invocation.warehouse();
  WL_TRY(RefuseCircle(plan, warehouse));
  if (invocation.recorder().previewing()) return absl::OkStatus();
  const std::string table = PlansTable(warehouse);
  Bindings values = {{"plan", plan.name}, {"digest", invocation.state().outline->digest}};
  WL_ASSIGN(const database::Rows same,
            warehouse.Query(
                fmt::format("SELECT 1 FROM {} WHERE plan = :plan AND digest = :digest", table),
                values, 1));
  if (!same.values.empty()) return absl::OkStatus();
  values["roster"] = EncodeRoster(replay::RosterOf(plan));
  const sql::CubeSql::Statements& fragments = warehouse.dialect().cubes()->statements;
  const std::string sql =
      fmt::format("INSERT INTO {} (plan, digest, roster) VALUES (:plan, :digest, :roster){}", table,
                  fragments.on_conflict("plan", fmt::format("{}, {}", fragments.take_new("digest"),
                                                            fragments.take_new("roster"))));
  absl::Status status = warehouse.Begin(database::Durability::kLater);
  if (status.ok()) status = warehouse.Execute(sql, values).status();
  if (status.ok()) status = warehouse.Commit();
  if (!status.ok()) warehouse.Rollback();
  return status;
}

absl::StatusOr<std::optional<Time>> FollowPlans(Invocation& invocation, Time safe,
                                                std::optional<Time> until) {
  const plan::Plan& plan = invocation.context().plan;
  absl::StatusOr<schemas::FollowedT> followed = FindFollowed(invocation);
  if (!followed.ok()) return Unreachable(plan.warehouse, followed.status());
  // That plan may not have waited for the disk, and a crash must not take back what was just read.
  if (followed->watermark) {
    const absl::Status flushed = invocation.Flush();
    if (IsJournalFailure(flushed)) return flushed;
    if (!flushed.ok()) return Unreachable(plan.warehouse, flushed);
  }
  const std::optional<Time> lowered = replay::UntilFollowed(plan, *followed, until);
  if (followed->watermark &&
      replay::Target(plan, safe, lowered) == replay::Target(plan, safe, until)) {
    *followed = {};
  }
  if (followed->watermark) {
    log::Info("Following `{}`, whose `{}` has loaded up to {}", followed->plan, followed->step,
              FormatTime(*followed->watermark));
  } else if (!followed->plan.empty()) {
    log::Warning(
        "waiting for the plan `{}` in `follows`, which has never run in this warehouse{}; run it, "
        "or correct its name",
        followed->plan, plan.warehouse.schema.empty() ? "" : " and `schema`");
  }
  const schemas::FollowedT& before = invocation.state().followed;
  if (before.plan != followed->plan || before.step != followed->step ||
      before.watermark != followed->watermark) {
    WL_TRY(invocation.recorder().Record(*followed));
  }
  return lowered;
}

}  // namespace windlass::engine
