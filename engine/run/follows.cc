#include "engine/run/follows.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "database/tables.h"
#include "engine/effects/environments.h"
#include "engine/effects/records.h"
#include "engine/messages.h"
#include "replay/follows.h"
#include "replay/window.h"
#include "sql/cube_sql.h"

namespace windlass::engine {
namespace {

std::string PlansTable(database::Connection& warehouse) {
  return warehouse.receipts().Qualified("windlass_plans");
}

// A line for each followed plan, and one with a tab for each step; docs/format.md has their forms.
// No name holds either character.
std::string EncodeRoster(const replay::Roster& roster) {
  std::string text;
  for (const std::string& other : roster.follows) text += other + "\n";
  for (const auto& [step, start] : roster.starts) text += fmt::format("{}\t{}\n", step, start);
  for (const std::string& step : roster.disabled) text += step + "\tdisabled\n";
  for (const auto& [step, table] : roster.reports) text += fmt::format("{}\t={}\n", step, table);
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
      } else if (line.substr(tab + 1) == "disabled") {
        roster.disabled.emplace_back(line.substr(0, tab));
      } else if (line.substr(tab + 1, 1) == "=") {
        roster.reports[std::string(line.substr(0, tab))] = std::string(line.substr(tab + 2));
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

// The step of `owner` that is furthest behind among `steps`, whose receipts are in `schema`.
absl::StatusOr<schemas::FollowedT> FurthestFeeder(const Context& context, const std::string& schema,
                                                  const std::string& owner,
                                                  const std::set<std::string>& steps) {
  database::Settings settings =
      loaders::SettingsOf(context.plan, context.plan.warehouse, database::Role::kInspector);
  settings.plan = owner;
  settings.schema = schema;
  WL_ASSIGN(const auto connection, context.world.Connect(settings, Watch{&context.world.stop}));
  WL_ASSIGN(database::Receipts found, connection->receipts().Read(false));
  WL_ASSIGN(replay::Rosters rosters, ReadRosters(*connection));
  std::erase_if(rosters[owner].starts,
                [&steps](const auto& step) { return !steps.contains(step.first); });
  return replay::FurthestBehind({owner}, rosters, {{owner, std::move(found.by_step)}});
}

// As within one plan, a disabled step holds nothing back, and its readers are told.
absl::Status WarnOfDisabled(Invocation& invocation, const std::string& other,
                            const replay::Roster& roster) {
  if (roster.disabled.empty()) return absl::OkStatus();
  WL_ASSIGN(const auto records, ReadEffectsRecords(invocation.warehouse(), other));
  for (const std::string& id : roster.disabled) {
    const auto record = records.find(id);
    if (record == records.end()) continue;
    for (const std::string& table : record->second.seen.With(use::kAdds)) {
      const auto reads = [&](const plan::Step& step) {
        return step.enabled && step.has_watermark() &&
               (invocation.state().EffectsOf(step.id).Of(table) & use::kRead) != 0;
      };
      const std::vector<plan::Step>& steps = invocation.context().plan.steps;
      if (const auto reader = std::ranges::find_if(steps, reads); reader != steps.end()) {
        log::Warning(
            "`{}` goes on without new rows of `{}` in `{}`, since the plan `{}` has disabled that "
            "step; once it has caught up, restate this time",
            reader->id, id, table, other);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<schemas::FollowedT> FindInFollows(Invocation& invocation, bool warn) {
  const plan::Plan& plan = invocation.context().plan;
  if (plan.follows.empty()) return schemas::FollowedT();
  WL_ASSIGN(const replay::Rosters rosters, ReadRosters(invocation.warehouse()));
  std::map<std::string, std::map<std::string, Receipt>> receipts;
  schemas::FollowedT stale;
  for (const std::string& other : plan.follows) {
    const auto roster = rosters.find(other);
    if (roster == rosters.end()) continue;
    WL_ASSIGN(receipts[other], ReceiptsOfPlan(invocation, other));
    if (warn) WL_TRY(WarnOfDisabled(invocation, other, roster->second));
    std::string report = replay::StaleReport(invocation.state(), roster->second, receipts[other]);
    if (report.empty()) continue;
    stale.plan = other;
    stale.step = std::move(report);
    stale.watermark = replay::UntilFollowed(plan, stale, std::nullopt);
  }
  return stale.plan.empty() ? replay::FurthestBehind(plan.follows, rosters, receipts) : stale;
}

// What holds the plan back most: a plan in `follows`, or a step of the default environment.
absl::StatusOr<schemas::FollowedT> FindFollowed(Invocation& invocation, bool warn = false) {
  const Context& context = invocation.context();
  WL_ASSIGN(schemas::FollowedT lowest, FindInFollows(invocation, warn));
  if (context.plan.environment.empty() || (!lowest.plan.empty() && !lowest.watermark))
    return lowest;
  WL_ASSIGN(const FeedingSteps feeders,
            DefaultFeeders(context.plan, invocation.state(), invocation.warehouse(),
                           invocation.effects().catalog()));
  for (const auto& [place, steps] : feeders) {
    WL_ASSIGN(schemas::FollowedT feeder, FurthestFeeder(context, place.first, place.second, steps));
    if (feeder.watermark.value_or(kNever) < lowest.watermark.value_or(kNever))
      lowest = std::move(feeder);
  }
  return lowest;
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
  return CommitLater(warehouse, [&] { return warehouse.Execute(sql, values).status(); });
}

bool HasFollowedFallenBack(Invocation& invocation, Time target) {
  const absl::StatusOr<schemas::FollowedT> followed = FindFollowed(invocation);
  return !followed.ok() ||
         replay::UntilFollowed(invocation.context().plan, *followed, target) < target;
}

absl::Status RefuseRestateAhead(Invocation& invocation, Time end) {
  const absl::StatusOr<schemas::FollowedT> followed = FindFollowed(invocation);
  if (!followed.ok()) return Unreachable(invocation.context().plan.warehouse, followed.status());
  if (followed->plan.empty() || followed->watermark >= end) return absl::OkStatus();
  return BadInput(Diagnostic{
      .headline = fmt::format("the restate up to {} would pass the plan `{}`, which it follows",
                              FormatTime(end), followed->plan),
      .cause = followed->watermark ? fmt::format("its `{}` has loaded only up to {}",
                                                 followed->step, FormatTime(*followed->watermark))
                                   : "it has never run in this warehouse",
      .safe = "nothing was changed",
      .next = "run that plan first;\nor, to go on without its rows, add `--force`"}
                      .Text());
}

absl::StatusOr<std::optional<Time>> FollowPlans(Invocation& invocation, Time safe,
                                                std::optional<Time> until) {
  const plan::Plan& plan = invocation.context().plan;
  absl::StatusOr<schemas::FollowedT> followed = FindFollowed(invocation, true);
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
