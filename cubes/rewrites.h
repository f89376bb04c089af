// Tells cubes that a step may have changed their old facts.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "base/effects.h"
#include "loaders/loader.h"
#include "sql/effects/catalog.h"

namespace windlass::cubes {

// Calls `work`, which runs the step and returns what it may have done, and tells the cubes of any
// plan whose facts that changes, in the step's transaction. `may` is what is known beforehand.
absl::Status RecordingRewrites(loaders::Attempt& attempt, const sql::Catalog& catalog,
                               const Effects& may,
                               const std::function<absl::StatusOr<Effects>()>& work);

// Has the cubes that read these tables recount their facts, since the step is about to add some
// whose keys may be lower than those that they have seen.
absl::Status NoteLateRows(loaders::Attempt& attempt, const sql::Catalog& catalog,
                          std::span<const std::string> tables);

}  // namespace windlass::cubes
