// Deletes by the window that reach too far, or not far enough.
#pragma once

#include <string>
#include <vector>

#include "replay/flow.h"
#include "replay/refusal.h"
#include "replay/staging.h"
#include "replay/state.h"

namespace windlass::replay {

// A step's rows in one table.
struct RowsOf {
  int step = 0;
  std::string table;
};

// The other steps' rows that `step` deletes together with its own, in each window that it runs.
std::vector<RowsOf> ClearedWith(const Staging& staging, const Flow& flow, int step);

// The tables to which the step adds again if it runs over time that it has loaded. Those whose rows
// it replaces by key, or clears, are left out.
std::vector<std::string> TablesThatDouble(const Staging& staging, const State& state, int step);

// What the next loads would get wrong: rows that a step deletes and nobody loads again, and rows
// that `lookback` adds twice.
Staging::Review ReviewClears(const Staging& staging, const State& state);

}  // namespace windlass::replay
