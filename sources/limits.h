// The largest input that the formats take. docs/files.md states each limit.
#pragma once

#include <cstddef>

namespace windlass::sources {

inline constexpr size_t kLongestRow = size_t{16} << 20;  // in bytes
// Of a file. It is more than any warehouse allows, since a step may ignore columns.
inline constexpr size_t kMostColumns = 32767;
// Of arrays and objects, the row's own included.
inline constexpr int kDeepestJson = 500;

}  // namespace windlass::sources
