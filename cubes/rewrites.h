// Tells cubes that a step may have changed their old facts.
#pragma once

#include <functional>

#include "base/effects.h"
#include "loaders/loader.h"
#include "sql/effects/catalog.h"

namespace windlass::cubes {

// Calls `work`, which runs the step and returns what it may have done, and tells the cubes of any
// plan whose facts that changes, in the step's transaction. `may` is what is known beforehand.
absl::Status RecordingRewrites(loaders::Attempt& attempt, const sql::Catalog& catalog,
                               const Effects& may,
                               const std::function<absl::StatusOr<Effects>()>& work);

}  // namespace windlass::cubes
