// The receipts that attempts and operators propose. `token` is freshly drawn for each.
#pragma once

#include <cstdint>

#include "replay/state.h"

namespace windlass::replay {

// The step's receipt under a new counter, and otherwise as it is.
Receipt Moved(const StepState& step, std::int64_t token);

// Work on `window` has begun in `load`.
Receipt Begun(const StepState& step, const Load& load, Window window, std::int64_t token);

// As Begun, for a step that fills a staging table again with a window that it has loaded.
Receipt BegunAgain(const StepState& step, const Load& load, Window window, std::int64_t token);

// The work that `begun` stands for is done. A window below the watermark was loaded again.
Receipt Finished(Receipt begun, const Planned& planned);

// The step leaves `window`, which begins at its watermark, as a gap.
Receipt Skipped(const StepState& step, const Load& load, Window window, std::int64_t token);

// Whether `window` lies wholly inside one gap.
bool IsGap(const Receipt& receipt, Window window);
// The first gap that overlaps `window`.
std::optional<Window> GapIn(const Receipt& receipt, Window window);

}  // namespace windlass::replay
