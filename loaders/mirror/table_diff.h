// How one mirrored table differs from its source.
#pragma once

#include <cstdint>
#include <string>

namespace windlass::loaders::mirror {

struct TableDiff {
  std::string table;
  std::int64_t source_rows = 0;
  std::int64_t mirror_rows = 0;
  std::int64_t missing = 0;  // in the source only
  std::int64_t extra = 0;
  std::int64_t different = 0;
};

}  // namespace windlass::loaders::mirror
