// A full build of a cube: it fills tables of its own, which readers see only once it is finished.
#pragma once

#include "cubes/catalog.h"
#include "cubes/source.h"

namespace windlass::cubes {

// The digest of what in a cube's definition its tables depend on, vars included.
std::string DigestOf(const plan::Plan& plan, const plan::Cube& cube);

absl::StatusOr<std::optional<Source>> InspectFact(Warehouse& warehouse, const plan::Cube& cube);

// Matches the definition with the fact's columns. The build has no tables yet.
absl::StatusOr<Build> ResolveCube(Warehouse& warehouse, const plan::Cube& cube,
                                  const Source& source);

// Makes `build` the report's next, with an empty table and no partitions, in place of any build
// that was left unfinished. The caller saves the report, here and below.
absl::Status StartBuild(Warehouse& warehouse, const plan::Cube& cube, Build build, Report& report);

// Once every partition is built: designs and fills the roll-ups, and switches readers over.
absl::Status FinishBuild(Warehouse& warehouse, const plan::Cube& cube, Report& report);

// Chooses, makes and fills the roll-ups of the report's next build.
absl::Status AddRollUps(Warehouse& warehouse, double optimization, Report& report);

// Makes the index by which a partition finds its rows.
absl::Status IndexByPartition(Warehouse& warehouse, const std::string& table);

// Makes a table with the columns of `query`, and no rows.
absl::Status CreateEmpty(Warehouse& warehouse, const std::string& table, const std::string& query);

// Updates the planner's statistics, but not those of measures: no query picks rows by them.
absl::Status Analyze(Warehouse& warehouse, const Build& build);

}  // namespace windlass::cubes
