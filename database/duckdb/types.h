// DuckDB's types as columns, and the types that hold other databases' columns.
#pragma once

#include <string>

#include "database/column.h"
#include "database/duckdb/library.h"

namespace windlass::database::duckdb {

Column ColumnOfType(TypeHandle type);

inline TypeId IdOf(const Column& column) { return static_cast<TypeId>(column.duckdb_type); }

// As Tables::TypeFor.
std::string TypeHolding(const Column& column);

}  // namespace windlass::database::duckdb
