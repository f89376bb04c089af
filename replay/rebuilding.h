// Tells a table that a step rebuilds from its old rows from one that it stages a window in.
#pragma once

#include <string_view>

#include "replay/staging.h"
#include "replay/state.h"

namespace windlass::replay {

// Whether it reads a table, empties it and fills it again.
bool Rebuilds(Uses uses);

// Whether the step rebuilds `table` from its window and from what its earlier windows left there.
// Rows then pile up in the table, although it is emptied in every load.
bool CarriesRowsOver(const Staging& staging, const State& state, int step, std::string_view table);

}  // namespace windlass::replay
