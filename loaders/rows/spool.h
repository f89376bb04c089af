// Holds a query's rows aside, so that its connection is free to write them.
#pragma once

#include <memory>

#include "database/fitter.h"
#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders {

// Reads all of `reader`, and returns a reader of the same rows. Past a megabyte they wait in a
// nameless file in the state folder. With `surveyed`, which is where the rows come from, each
// column gets a kind that holds all its values.
absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(
    Attempt& attempt, database::RowReader& reader, const database::Store* surveyed = nullptr);

}  // namespace windlass::loaders
