// SQLite's catalog, and its authorizer, which names every table as a statement is compiled.
#pragma once

#include <sqlite3.h>

#include <functional>
#include <memory>

#include "database/connection.h"
#include "database/witness.h"

namespace windlass::database::sqlite {

// `handle` gives the connection's present one.
std::unique_ptr<Witness> MakeWitness(Connection& connection, std::function<sqlite3*()> handle);

}  // namespace windlass::database::sqlite
