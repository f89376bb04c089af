// DuckDB, through libduckdb.
#pragma once

#include "database/connection.h"

namespace windlass::database::duckdb {

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch);

}  // namespace windlass::database::duckdb
