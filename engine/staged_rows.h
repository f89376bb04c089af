// Tells whether a staging table's rows have changed.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "database/connection.h"

namespace windlass::engine {

// A digest of the tables' rows, whatever their order. It is empty if they have none, or are
// missing.
absl::StatusOr<std::string> DigestOfRows(database::Connection& warehouse,
                                         const std::vector<std::string>& tables);

}  // namespace windlass::engine
