// Makes a table again, in the open transaction, where DuckDB cannot alter it.
#pragma once

#include <functional>
#include <string>

#include "database/connection.h"
#include "database/tables.h"

namespace windlass::database::duckdb {

// Drops the table and calls `make`, which gets the name of a copy of its rows. Then it gives the
// new table the old one's indexes and comments.
absl::Status Remake(Connection& connection, const Table& table,
                    const std::function<absl::Status(const std::string& old)>& make);

}  // namespace windlass::database::duckdb
