// SQLite's tables.
#pragma once

#include <memory>

#include "database/sqlite/database.h"
#include "database/tables.h"

namespace windlass::database::sqlite {

// The database outlives the result.
std::unique_ptr<Tables> MakeTables(Database& db);

}  // namespace windlass::database::sqlite
