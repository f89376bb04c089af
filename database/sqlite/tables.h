// SQLite's tables.
#pragma once

#include <memory>

#include "database/sqlite/session.h"
#include "database/tables.h"

namespace windlass::database::sqlite {

// The session outlives the result.
std::unique_ptr<Tables> MakeTables(Session& session);

}  // namespace windlass::database::sqlite
