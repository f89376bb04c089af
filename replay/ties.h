// Steps that must not go on without a later one, though it is no reader of a staging table.
#pragma once

#include <utility>
#include <vector>

#include "replay/dependencies.h"

namespace windlass::replay {

// Pairs of nodes, of which the first would lose or double rows if it passed the second:
//   - it deletes a table's old rows, and the second reads them;
//   - it puts a batch into a table in place of the last, and the second takes each batch;
//   - it is a command, and the second loads files `after` it, which its next run may replace;
//   - it takes all that it finds in a table, and the second then marks or deletes that;
//   - it adds to such a table, while the second has yet to mark the rows that were taken.
std::vector<std::pair<int, int>> HazardTies(const State& state, const Graph& graph,
                                            const Dependencies& dependencies);

}  // namespace windlass::replay
