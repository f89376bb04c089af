#include "replay/rebuilding.h"

#include <algorithm>

namespace windlass::replay {

bool Rebuilds(Uses uses) {
  return (uses & use::kRead) != 0 && (uses & use::kEmpty) != 0 && (uses & use::kAdds) != 0 &&
         (uses & use::kView) == 0;
}

bool CarriesRowsOver(const Staging& staging, const State& state, int step, std::string_view table) {
  const Effects& effects = state.EffectsOf(staging.plan().steps[step].id);
  const std::vector<Stage>& sources = staging.RoleOf(step).sources;
  const auto stages_it = [&](const Stage& source) {
    return staging.tables()[source.table].name == table;
  };
  return Rebuilds(effects.Of(table)) && (effects.binds_window || !sources.empty()) &&
         std::ranges::none_of(sources, stages_it);
}

}  // namespace windlass::replay
