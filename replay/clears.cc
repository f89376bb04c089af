#include "replay/clears.h"

#include <algorithm>
#include <optional>

#include "plan/clearing.h"
#include "plan/sql_habits.h"
#include "replay/graph.h"
#include "replay/rebuilding.h"

namespace windlass::replay {
namespace {

bool DeletesAndAdds(Uses uses) {
  return (uses & use::kDelete) != 0 && (uses & use::kAdds) != 0 && (uses & use::kView) == 0;
}

// Whether the rows of `other` that `step` deletes in its next loads stay away.
bool StaysDeleted(const plan::Plan& plan, const State& state, int step, int other) {
  const plan::Step& clears = plan.steps[step];
  const plan::Step& loses = plan.steps[other];
  const bool loaded = state.Of(loses.id).receipt.watermark.has_value();
  if (!loses.enabled)
    return loaded && WatermarkOf(state, loses) > WatermarkOf(state, clears) - clears.lookback;
  return other < step || loses.lookback < clears.lookback ||
         (loaded && WatermarkOf(state, loses) > WatermarkOf(state, clears));
}

void ReviewLookbackClear(const Staging& staging, const State& state, int index,
                         Staging::Review& review) {
  const plan::Plan& plan = staging.plan();
  const plan::Step& step = plan.steps[index];
  const plan::SqlHabits habits = plan::HabitsOf(plan, step);
  if (!habits.binds_begin && staging.RoleOf(index).sources.empty()) return;
  const Effects& effects = state.EffectsOf(step.id);
  const bool idle = plan::ClearingOf(plan, step).only_first;
  for (const std::string& table :
       idle ? effects.Accumulated() : TablesThatDouble(staging, state, index)) {
    const Uses uses = effects.Of(table);
    if (!idle && (uses & (use::kDelete | use::kAnyhow)) != 0) continue;
    // Beside a table whose rows it does replace, this one may be a log.
    const bool others = std::ranges::any_of(effects.Accumulated(), [&](const std::string& other) {
      return other != table && (effects.Of(other) & (use::kDelete | use::kUpsert)) != 0;
    });
    if (others && (uses & use::kTarget) == 0 &&
        !plan::NamesTable(plan, step, step.traits().scripts, table)) {
      continue;
    }
    // A step that reads the table, or leaves it to a key, may find its rows there and add none.
    const bool appends = (uses & (use::kRead | use::kUpsert)) == 0 && !habits.keyless &&
                         !habits.skips_conflicts && !habits.inserts_missing;
    (!others && (appends || habits.adds_up) ? review.errors : review.warnings)
        .push_back({.why = Why::kLookbackDoubles, .step = step.id, .tables = {table}});
  }
}

}  // namespace

std::vector<RowsOf> ClearedWith(const Staging& staging, const Flow& flow, int step) {
  const plan::Plan& plan = staging.plan();
  std::vector<RowsOf> cleared;
  for (const auto& [table, uses] : flow.EffectsOf(step).tables) {
    if (!DeletesAndAdds(uses) || flow.Of(table).writers.size() < 2 ||
        staging.WriteOf(step, table) != nullptr ||
        !plan::ClearsWholeWindow(plan, plan.steps[step], table)) {
      continue;
    }
    for (const int other : flow.Of(table).writers) {
      if (other != step && plan.steps[other].has_watermark() &&
          (flow.EffectsOf(other).Of(table) & use::kAdds) != 0) {
        cleared.push_back({other, table});
      }
    }
  }
  return cleared;
}

std::vector<std::string> TablesThatDouble(const Staging& staging, const State& state, int step) {
  const plan::Plan& plan = staging.plan();
  const plan::Step& planned = plan.steps[step];
  const plan::SqlHabits habits = plan::HabitsOf(plan, planned);
  std::vector<std::string> tables;
  if (!planned.traits().builds.empty() || planned.idempotent) return tables;
  for (const auto& [name, uses] : state.EffectsOf(planned.id).tables) {
    if ((uses & (use::kEmpty | use::kView | use::kPart)) != 0 ||
        staging.WriteOf(step, name) != nullptr) {
      if (CarriesRowsOver(staging, state, step, name)) tables.push_back(name);
      continue;
    }
    const bool cleared =
        (uses & use::kDelete) != 0 && (plan::NamesTable(plan, planned, planned.clear, name) ||
                                       plan::ClearsWholeWindow(plan, planned, name));
    const bool appends = (uses & use::kAdds) != 0 && (uses & use::kUpsert) == 0 &&
                         !habits.matches_rows && !habits.inserts_missing;
    const bool sums = habits.adds_up && (uses & (use::kUpsert | use::kUpdate)) != 0;
    if (!cleared && (appends || sums)) tables.push_back(name);
  }
  return tables;
}

Staging::Review ReviewClears(const Staging& staging, const State& state) {
  const plan::Plan& plan = staging.plan();
  Staging::Review review;
  std::optional<Flow> flow;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::Step& step = plan.steps[index];
    if (!step.enabled || !step.has_watermark()) continue;
    if (step.lookback > 0) ReviewLookbackClear(staging, state, index, review);
    const auto deletes = [](const auto& table) { return DeletesAndAdds(table.second); };
    if (std::ranges::none_of(state.EffectsOf(step.id).tables, deletes)) continue;
    if (!flow) flow.emplace(state);
    for (const auto& [other, table] : ClearedWith(staging, *flow, index)) {
      if (!StaysDeleted(plan, state, index, other)) continue;
      review.warnings.push_back({.why = Why::kClearsOthersRows,
                                 .step = step.id,
                                 .steps = {plan.steps[other].id},
                                 .tables = {table}});
      break;
    }
  }
  return review;
}

}  // namespace windlass::replay
