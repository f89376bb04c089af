// A full build of a cube: it fills tables of its own, which readers see only once it is finished.
#pragma once

#include "cubes/catalog.h"
#include "cubes/source.h"

namespace windlass::cubes {

// The digest of what in a cube's definition its tables depend on, vars included.
std::string DigestOf(const plan::Plan& plan, const plan::Cube& cube);

absl::StatusOr<std::optional<Source>> InspectFact(Session& session, const plan::Cube& cube);

// Matches the definition with the fact's columns. The build has no tables yet.
absl::StatusOr<Build> ResolveCube(Session& session, const plan::Cube& cube, const Source& source);

// Makes `build` the report's next, with an empty table and no partitions, in place of any build
// that was left unfinished. The caller saves the report, here and below.
absl::Status StartBuild(Session& session, const plan::Cube& cube, Build build, Report& report);

// Once every partition is built: designs and fills the roll-ups, and switches readers over.
absl::Status FinishBuild(Session& session, const plan::Cube& cube, Report& report);

// Chooses, makes and fills the roll-ups of the report's next build.
absl::Status AddRollUps(Session& session, double optimization, Report& report);

// The index by which a partition finds its rows.
absl::Status IndexByPartition(Session& session, const std::string& table);

void Retire(const std::optional<Build>& build, Report& report);

}  // namespace windlass::cubes
