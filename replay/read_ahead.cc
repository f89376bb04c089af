#include "replay/read_ahead.h"

#include <algorithm>
#include <vector>

#include "replay/flow.h"
#include "replay/graph.h"

namespace windlass::replay {

Time ReadUpTo(const State& state, int step) {
  const std::vector<Planned>& steps = state.outline->steps;
  Time highest = WatermarkOf(steps[step], state.Of(steps[step].id));
  std::vector<bool> downstream;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Planned& other = steps[i];
    if (other.kind != StepKind::Windowed || other.timeless || other.every_run) continue;
    const Time watermark = state.Of(other.id).receipt.watermark.value_or(highest);
    if (watermark <= highest) continue;
    if (downstream.empty()) downstream = Flow(state).Downstream({step});
    if (downstream[i]) highest = watermark;
  }
  return highest;
}

}  // namespace windlass::replay
