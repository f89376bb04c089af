// PostgreSQL's tables.
#pragma once

#include <memory>

#include "database/postgres/session.h"
#include "database/tables.h"

namespace windlass::database::postgres {

// The session outlives the result.
std::unique_ptr<Tables> MakeTables(Session& session);

}  // namespace windlass::database::postgres
