#include "audit/slowdown.h"

#include <algorithm>
#include <vector>

namespace windlass::audit {

std::optional<Slowdown> FindSlowdown(std::span<const Duration> durations) {
  constexpr size_t kFewestBefore = 3;
  std::optional<Slowdown> found;
  std::vector<Duration> earlier(durations.begin(), durations.end());
  Duration fastest = kNever;
  while (earlier.size() > kFewestBefore) {
    const size_t first = earlier.size() - 1;
    fastest = std::min(fastest, durations[first]);
    earlier.erase(std::ranges::find(earlier, durations[first]));
    const auto middle = earlier.begin() + std::ssize(earlier) / 2;
    std::ranges::nth_element(earlier, middle);
    if (const Slowdown slowdown{first, *middle}; slowdown.IsSlow(fastest)) found = slowdown;
  }
  return found;
}

}  // namespace windlass::audit
