// Whether a step has become slower.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/time.h"

namespace windlass::audit {

struct Slowdown {
  size_t first = 0;     // from this place on, every duration is slow
  Duration before = 0;  // the median of those before it

  // Over twice as long, by a margin that a busy machine does not explain.
  bool IsSlow(Duration duration) const { return duration > 2 * before + 100 * kMillisecond; }
};

// The longest slow end of `durations`, which are oldest first. At least three must lie before it.
std::optional<Slowdown> FindSlowdown(std::span<const Duration> durations);

}  // namespace windlass::audit
