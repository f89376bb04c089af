#include "replay/replacing.h"

#include <algorithm>
#include <optional>

namespace windlass::replay {

bool ReplacesRows(Uses uses, const plan::SqlHabits& habits) {
  if ((uses & use::kUpsert) != 0) return true;
  if (!habits.matches_rows) return false;
  if ((uses & use::kInsert) == 0) return (uses & use::kUpdate) != 0;
  // An UPDATE beside a plain INSERT only finishes the rows just added.
  return (uses & use::kDelete) != 0 || ((uses & use::kUpdate) != 0 && habits.inserts_missing);
}

bool MayReplaceUnseen(const plan::Plan& plan, const plan::Step& step, const std::string& table,
                      Uses uses) {
  const plan::Traits traits = step.traits();
  // The SQL of a copy or a model does not name its table, since windlass writes that.
  if (traits.scripts.empty() || traits.into != nullptr || !traits.builds.empty()) return false;
  return (uses & use::kInsert) != 0 && (uses & (use::kDelete | use::kUpdate)) != 0 &&
         !plan::NamesTable(plan, step, traits.scripts, table);
}

bool LaterWindowsWin(const State& state, const Staging& staging, int index) {
  const plan::Step& step = staging.plan().steps[index];
  const Effects& effects = state.EffectsOf(step.id);
  const Staging::Role& role = staging.RoleOf(index);
  if (!effects.binds_window && role.sources.empty()) return false;
  const plan::SqlHabits habits = plan::HabitsOf(staging.plan(), step);
  if (habits.adds_up) return false;
  return std::ranges::any_of(effects.tables, [&](const auto& table) {
    const auto& [name, uses] = table;
    if (const Stage* stage = staging.WriteOf(index, name)) {
      return stage->kind == Stage::Kind::kRefills && role.readers.empty() &&
             staging.CanRestage(index);
    }
    return ReplacesRows(uses, habits) ||
           (!step.clear.empty() && MayReplaceUnseen(staging.plan(), step, name, uses));
  });
}

std::vector<Refusal> HalfRestated(const plan::Plan& plan, const State& state) {
  std::vector<Refusal> warnings;
  std::optional<Staging> staging;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const Receipt& receipt = state.Of(plan.steps[step].id).receipt;
    if (receipt.restated.empty() || receipt.watermark <= receipt.restated.end) continue;
    if (!staging) staging.emplace(plan, state);
    if (!LaterWindowsWin(state, *staging, step)) continue;
    warnings.push_back(
        {.why = Why::kHalfRestated, .step = plan.steps[step].id, .window = receipt.restated});
  }
  return warnings;
}

}  // namespace windlass::replay
