// The largest plan that the reader takes. docs/plan.md states each limit.
#pragma once

#include <cstddef>

namespace windlass::plan {

inline constexpr size_t kMebibyte = size_t{1} << 20;

inline constexpr size_t kMaxPlanBytes = 32 * kMebibyte;
inline constexpr size_t kMaxSqlFileBytes = 64 * kMebibyte;
// Of brackets, and of the parts of a dotted key.
inline constexpr size_t kMaxNesting = 16;
// Values and tables in the plan's text.
inline constexpr size_t kMaxValues = 2'000'000;
inline constexpr size_t kMaxNameBytes = 200;
inline constexpr size_t kMaxEnvironmentBytes = 50;  // of its name
// These two count a step once for each project that it runs for.
inline constexpr size_t kMaxSteps = 200'000;
inline constexpr size_t kMaxExpandedBytes = 256 * kMebibyte;

}  // namespace windlass::plan
