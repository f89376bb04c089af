// Which steps write and read each table, for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "replay/state.h"

namespace windlass::replay {

struct TableLineage {
  struct Step {
    std::string id;
    Uses uses = 0;  // DescribeUses words them
  };
  std::string table;  // as Effects::tables has it
  bool view = false;
  std::vector<Step> written_by;  // in the plan's order
  std::vector<Step> read_by;
  std::int64_t last_load = 0;  // the newest in which a writer committed; 0 if none has
};

struct Lineage {
  std::vector<TableLineage> tables;  // by name
  // The enabled steps that may use further tables.
  std::vector<std::string> unknown_writes;
  std::vector<std::string> unknown_reads;
};

// Of the plan's steps. A setup step is listed only if it writes rows.
Lineage LineageOf(const State& state);

}  // namespace windlass::replay
