#include "replay/inputs.h"

#include <algorithm>
#include <map>
#include <optional>

#include "replay/graph.h"
#include "replay/move.h"
#include "replay/staging.h"

namespace windlass::replay {

std::vector<Refusal> MissingInputs(const plan::Plan& plan, const State& state) {
  const Window window{state.load->window_begin, state.load->window_end};
  std::vector<Refusal> warnings;
  // By table, and by project or -1: a step that leaves rows of this window out.
  std::map<std::string_view, std::map<int, const plan::Step*>> lacking;
  std::optional<Staging> staging;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::Step& step = plan.steps[index];
    if (!step.has_watermark()) continue;
    const Time watermark = WatermarkOf(state, step);
    const bool loads = step.enabled && watermark < window.end && !LeavesOut(*state.load, step.id);
    const bool lacks =
        GapIn(state.Of(step.id).receipt, window) || (!step.enabled && watermark < window.end);
    if (!lacks && lacking.empty()) continue;
    const plan::Step* missed = nullptr;
    for (const auto& [name, uses] : state.EffectsOf(step.id).tables) {
      if (step.enabled && (uses & (use::kEmpty | use::kView | use::kRead)) == use::kEmpty) {
        lacking.erase(name);  // its later readers see nothing of the earlier writers
      }
      if (lacks && (uses & use::kAdds) != 0) lacking[name].emplace(step.project, &step);
      const auto found = lacking.find(name);
      if ((uses & use::kRead) == 0 || (uses & use::kAdds) != 0 || found == lacking.end()) continue;
      // One project's steps are taken to read no other project's rows.
      const std::map<int, const plan::Step*>& writers = found->second;
      const auto writer =
          step.project < 0 || writers.contains(-1) ? writers.begin() : writers.find(step.project);
      if (writer == writers.end()) continue;
      missed = writer->second;
      if (!loads) continue;
      warnings.push_back({.why = Why::kMissingInput,
                          .step = step.id,
                          .steps = {writer->second->id},
                          .tables = {name},
                          .window = {watermark, window.end}});
    }
    if (loads || missed == nullptr) continue;
    // A staging step that is ahead hands its readers the window without those rows.
    if (!staging) staging.emplace(plan, state);
    for (const Stage& stage : staging->RoleOf(index).writes) {
      const auto written =
          state.EffectsOf(step.id).tables.find(staging->tables()[stage.table].name);
      lacking[written->first].emplace(step.project, missed);
    }
  }
  return warnings;
}

}  // namespace windlass::replay
