// Finds the partitions that have nothing to do, so that a cube of many needs no attempt for each.
#pragma once

#include <span>
#include <vector>

#include "cubes/catalog.h"

namespace windlass::cubes {

// Their numbers, rising. It is for `cube/name`, once that has fixed the highest key and taken its
// notices. It leaves few or large recounts to the partitions' own steps, which run side by side.
absl::StatusOr<std::vector<int>> FindUnchanged(Warehouse& warehouse, const plan::Cube& cube,
                                               const Report& report,
                                               std::span<const Partition> partitions);

}  // namespace windlass::cubes
