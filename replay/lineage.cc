#include "replay/lineage.h"

#include <algorithm>
#include <map>

namespace windlass::replay {

Lineage LineageOf(const State& state) {
  constexpr Uses kChangesRows = use::kAdds | use::kUpdate | use::kDelete;
  Lineage lineage;
  std::map<std::string, TableLineage> tables;
  for (const Planned& planned : state.outline->steps) {
    const Effects& effects = state.EffectsOf(planned.id);
    const bool setup = planned.kind == StepKind::Setup;
    if (planned.enabled && !setup) {
      if (effects.writes_unknown) lineage.unknown_writes.push_back(planned.id);
      if (effects.reads_unknown) lineage.unknown_reads.push_back(planned.id);
    }
    if (setup && effects.With(kChangesRows).empty()) continue;
    const Receipt& receipt = state.Of(planned.id).receipt;
    for (const auto& [name, uses] : effects.tables) {
      const bool writes = (uses & (setup ? kChangesRows : use::kWrites)) != 0;
      const bool reads = (uses & (use::kRead | use::kCheck)) != 0;
      if (!writes && !reads) continue;
      TableLineage& table = tables[name];
      table.view = table.view || (uses & use::kView) != 0;
      if (reads) table.read_by.push_back({planned.id, uses});
      if (!writes) continue;
      table.written_by.push_back({planned.id, uses});
      table.last_load = std::max(table.last_load, receipt.load);
    }
  }
  lineage.tables.reserve(tables.size());
  for (auto& [name, table] : tables) {
    table.table = name;
    lineage.tables.push_back(std::move(table));
  }
  return lineage;
}

}  // namespace windlass::replay
