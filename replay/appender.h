// Whether a table that a step refills from files only passes their rows on, or is to keep them.
#pragma once

#include "replay/staging.h"
#include "replay/state.h"

namespace windlass::replay {

// A step that would add the table's rows to another once more, if they stayed for the next load.
struct Appender {
  int step = -1;        // none
  bool surely = false;  // else it may only look values up there, or select by its window
};

// For the tables that `step` empties. None for a step whose rows come from SQL.
Appender AppenderOf(const Staging& staging, const State& state, int step);

}  // namespace windlass::replay
