// Where DDL commits, a rollback cannot take back a new view or table. A step's `checks` therefore
// also run before readers are switched over.
#pragma once

#include <string>

#include "cubes/warehouse.h"

namespace windlass::cubes {

// Runs the checks of the warehouse's step with `query` in the place of the step's view or table.
// They see only committed rows. Does nothing where DDL can be rolled back.
absl::Status CheckBeforeSwitch(Warehouse& warehouse, const std::string& query);

}  // namespace windlass::cubes
