// Drops the tables of builds that readers no longer see.
#pragma once

#include <optional>
#include <string>

#include "cubes/catalog.h"

namespace windlass::cubes {

void Retire(const std::optional<Build>& build, Report& report);

// Drops the retired tables that nothing uses, without waiting. Where DDL commits, it also drops
// what failed attempts have left, and `report` must be as it was committed. The caller saves it.
absl::Status DropRetired(Warehouse& warehouse, Report& report);

// The same for tables that the open transaction has retired: they stay if it rolls back.
absl::Status DropRetiredWithCommit(Warehouse& warehouse, Report& report);

// Where DDL commits: all tables that were made for the report but its dimension's own, whether or
// not `windlass_reports` knows them.
absl::StatusOr<Strings> TablesMadeFor(Warehouse& warehouse, const Report& report);

// Where DDL commits: drops those of `tables` that no view reads, once the step has committed.
void DropAfterCommit(Warehouse& warehouse, const Report& report, Strings tables);

// Returns `error`, that of a step which will be rolled back. Where DDL commits, it first drops what
// the step has made, as far as it can.
absl::Status CleanUpAfter(absl::Status error, Warehouse& warehouse, Report committed);

}  // namespace windlass::cubes
