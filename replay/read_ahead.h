// How far the steps that take a step's rows have gone without it, as they do while it is disabled.
#pragma once

#include "base/time.h"
#include "replay/state.h"

namespace windlass::replay {

// The highest watermark of `step`, which is an index into the outline, and of the steps that depend
// on it and load by windows. None of them looks at an earlier time again.
Time ReadUpTo(const State& state, int step);

}  // namespace windlass::replay
