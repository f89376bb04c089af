#include "replay/appender.h"

#include <algorithm>
#include <string>
#include <vector>

namespace windlass::replay {

Appender AppenderOf(const Staging& staging, const State& state, int step) {
  const Staging::Role& role = staging.RoleOf(step);
  Appender found;
  const plan::Traits traits = staging.plan().steps[step].traits();
  if (traits.into == nullptr || !traits.scripts.empty() || !traits.source_scripts.empty()) {
    return found;
  }
  for (const Stage& write : role.writes) {
    if (!write.empties() && write.kind != Stage::Kind::kShares) continue;
    const Staging::Table& table = staging.tables()[write.table];
    for (const int reader : table.steps) {
      const plan::Step& other = staging.plan().steps[reader];
      const Effects& effects = state.EffectsOf(other.id);
      if (reader == step || !other.enabled || (effects.Of(table.name) & use::kRead) == 0) continue;
      const bool tied = std::ranges::binary_search(role.readers, reader);
      const bool alone = effects.With(use::kRead).size() == 1;
      const bool inserts = std::ranges::any_of(effects.Accumulated(), [&](const std::string& name) {
        return (effects.Of(name) & (use::kInsert | use::kDelete)) == use::kInsert;
      });
      if (tied && alone && inserts) return {reader, true};
      if (tied || (alone && inserts)) found = {reader, false};
    }
  }
  return found;
}

}  // namespace windlass::replay
