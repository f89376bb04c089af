// PostgreSQL's errors, as Connection describes them.
#pragma once

#include "base/status.h"
#include "database/postgres/libpq.h"
#include "sql/binding.h"

namespace windlass::database::postgres {

// kUnavailable if it ends the connection, else Failed. `request` is what caused it, or null.
absl::Status ServerError(const PGresult* result, const sql::BoundSql* request);

}  // namespace windlass::database::postgres
