// Rows that reach a table after other steps have loaded later time, as those of a step that
// catches up do.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "replay/state.h"

namespace windlass::replay {

// By index into the outline: the tables to which the step adds, and where a cube may have seen
// later facts already, in that table or in another that it reads.
std::map<int, std::vector<std::string>> LateTables(const State& state);

}  // namespace windlass::replay
