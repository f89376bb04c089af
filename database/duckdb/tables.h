// DuckDB's tables, from its catalog.
#pragma once

#include <memory>

#include "database/duckdb/session.h"

namespace windlass::database::duckdb {

std::unique_ptr<Tables> MakeTables(Connection& connection, Session& session);

}  // namespace windlass::database::duckdb
