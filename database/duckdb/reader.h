// A query's rows, from DuckDB's vectors.
#pragma once

#include <memory>

#include "database/duckdb/session.h"

namespace windlass::database::duckdb {

// Values are exact, and spelt as PostgreSQL spells them. A list, a struct, a map or a union is
// JSON, in which numbers keep all their digits, bytes are "\\x" and hexadecimal digits, and times
// and NaN are strings. A VARIANT is refused, since no text tells its type.
std::unique_ptr<RowReader> MakeReader(Session& session, Prepared prepared);

}  // namespace windlass::database::duckdb
