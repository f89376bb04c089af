// What DuckDB can tell of steps' effects. It has no triggers and no procedures, so its views and
// macros are all that a step's SQL can hide.
#pragma once

#include <memory>

#include "database/duckdb/session.h"
#include "database/witness.h"

namespace windlass::database::duckdb {

std::unique_ptr<Witness> MakeWitness(Session& session);

}  // namespace windlass::database::duckdb
