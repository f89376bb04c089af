// Finds how a mirrored table differs from its source, in bounded memory. Both ends are sorted here,
// since no two databases need agree on an order.
#pragma once

#include <cstdint>
#include <optional>

#include "loaders/mirror/mirrored.h"
#include "loaders/mirror/ranges.h"

namespace windlass::loaders::mirror {

struct Differences {
  std::int64_t source_rows = 0;  // that were read, like the next
  std::int64_t mirror_rows = 0;
  std::int64_t missing = 0;  // in the source only
  std::int64_t extra = 0;
  std::int64_t different = 0;
};

// Only counts. A value that the warehouse cannot hold makes its row differ.
absl::StatusOr<Differences> CountDifferences(const Ends& ends, const Chosen& table,
                                             const Mirrored& mirrored);

// Makes the table equal to the source's, and writes only the rows that differ. `ranges` are the
// hashes that the table is known to match, if any, and become the source's.
struct Compared {
  Tally tally;
  std::int64_t rows = 0;  // living, afterwards
};
absl::StatusOr<Compared> Equalize(const Ends& ends, const Chosen& table, const Mirrored& mirrored,
                                  std::optional<Ranges>& ranges);

}  // namespace windlass::loaders::mirror
