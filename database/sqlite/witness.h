// SQLite's catalog, and its authorizer, which names every table as a statement is compiled.
#pragma once

#include <memory>

#include "database/connection.h"
#include "database/sqlite/database.h"
#include "database/witness.h"

namespace windlass::database::sqlite {

// `connection` owns `db`, and the result.
std::unique_ptr<Witness> MakeWitness(Connection& connection, Database& db);

}  // namespace windlass::database::sqlite
