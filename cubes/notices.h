// Tells cubes of changes that no step's transaction has traced.
#pragma once

#include <string>

#include "base/effects.h"
#include "database/connection.h"
#include "plan/plan.h"
#include "sql/effects/catalog.h"

namespace windlass::cubes {

// In the open transaction: the cubes of any plan whose old facts the step `by` may change are
// refreshed whole in their next load.
absl::Status NoteUntracedRewrites(const plan::Plan& plan, database::Connection& connection,
                                  const sql::Catalog& catalog, const Effects& effects,
                                  const std::string& by);

}  // namespace windlass::cubes
