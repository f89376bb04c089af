// The two kinds of step that a cube has.
#pragma once

#include "cubes/warehouse.h"

namespace windlass::cubes {

inline constexpr int kMostPartitions = 10000;

// `cube/name`: starts a full build if one is due, fixes the highest key, adds partitions where
// facts have none, and marks those that must be refreshed.
absl::Status DefinePartitions(loaders::Attempt& attempt, const plan::Cube& cube);

// `cube/name/N`: merges or refreshes one partition with its roll-ups. The last of a full build
// also finishes that. Returns whether the view changed.
absl::StatusOr<bool> ProcessPartition(loaders::Attempt& attempt, const plan::Cube& cube);

// For `check`: validates the cube's SQL, and says which indexes its fact table lacks.
absl::Status CheckCube(loaders::Attempt& attempt, const plan::Cube& cube, Strings& warnings);

// BadInput, with the place, unless the warehouse can hold reports and `sql` binds vars alone.
absl::Status CheckReportSql(const plan::Plan& plan, const plan::Step& step, const std::string& sql);

// `description` as a line of Attempt::note.
std::string DescriptionNote(std::string description);

}  // namespace windlass::cubes
