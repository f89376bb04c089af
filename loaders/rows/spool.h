// Holds a query's rows aside, so that its connection is free to write them.
#pragma once

#include <memory>

#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders {

// Reads all of `reader`, and returns a reader of the same rows. Past a megabyte they wait in a
// nameless file in the state folder. A column of Kind::kAny gets the kind that its values have.
absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(Attempt& attempt,
                                                           database::RowReader& reader);

}  // namespace windlass::loaders
