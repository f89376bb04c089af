#include "replay/late_rows.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "replay/graph.h"

namespace windlass::replay {

std::map<int, std::vector<std::string>> LateTables(const State& state) {
  const std::vector<Planned>& steps = state.outline->steps;
  std::unordered_map<std::string_view, Time> fronts;
  for (const Planned& planned : steps) {
    const std::optional<Time>& watermark = state.Of(planned.id).receipt.watermark;
    if (planned.kind != StepKind::Windowed || !watermark) continue;
    for (const auto& [name, uses] : state.EffectsOf(planned.id).tables) {
      if ((uses & use::kAdds) == 0) continue;
      Time& front = fronts.try_emplace(name, *watermark).first->second;
      front = std::max(front, *watermark);
    }
  }
  for (const Planned& planned : steps) {
    if (planned.kind != StepKind::Cube) continue;
    const auto& tables = state.EffectsOf(planned.id).tables;
    Time highest = kEarliest;
    for (const auto& table : tables) {
      if (const auto front = fronts.find(table.first); front != fronts.end())
        highest = std::max(highest, front->second);
    }
    for (const auto& table : tables) fronts[table.first] = highest;
  }
  std::map<int, std::vector<std::string>> late;
  for (int step = 0; step < std::ssize(steps); ++step) {
    const Planned& planned = steps[step];
    if (!planned.enabled || planned.kind != StepKind::Windowed) continue;
    const Time watermark = WatermarkOf(planned, state.Of(planned.id));
    for (const auto& [name, uses] : state.EffectsOf(planned.id).tables) {
      const auto front = fronts.find(name);
      if ((uses & use::kAdds) != 0 && front != fronts.end() && front->second > watermark)
        late[step].push_back(name);
    }
  }
  return late;
}

}  // namespace windlass::replay
