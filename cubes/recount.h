// Counts a partition's facts again, to notice those that came late or were deleted.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "cubes/catalog.h"

namespace windlass::cubes {

// Whether the partition is counted in every load. Without `recount`, it is only while it has facts
// whose processing key is NULL, since no merge can tell which of those are new.
absl::StatusOr<bool> NeedsRecount(Warehouse& warehouse, const plan::Cube& cube, const Build& build,
                                  const Partition& partition);

// Whether a fact meets one of the conditions, which come from SelectFacts.
absl::StatusOr<bool> AnyFact(Warehouse& warehouse, const Build& build, const Strings& conditions);

struct Count {
  std::int64_t facts = 0;
  std::int64_t key_sum = 0;
  Strings extras;  // of a further aggregate: a value for each query, unless it was NULL

  bool AgreesWith(const Partition& partition) const {
    return facts == partition.facts && key_sum == partition.key_sum;
  }
};

// Counts the partition's facts up to the processing key `upto`, and computes the aggregate `extra`
// over them. The journal shows the queries only in the partition's own step.
absl::StatusOr<Count> CountFacts(Warehouse& warehouse, const Build& build,
                                 const Partition& partition, const std::string& upto,
                                 const std::string& extra);

// The same in one query for many partitions, by number, and whatever the processing key. It leaves
// out those that it cannot count so. `extra` must give text.
absl::StatusOr<std::map<std::int64_t, Count>> CountAtOnce(
    Warehouse& warehouse, const Build& build, std::span<const Partition* const> partitions,
    const std::string& extra);

}  // namespace windlass::cubes
