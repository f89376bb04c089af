// PostgreSQL's tables.
#pragma once

#include <memory>

#include "database/postgres/client.h"
#include "database/tables.h"

namespace windlass::database::postgres {

// The client outlives the result.
std::unique_ptr<Tables> MakeTables(Client& client);

}  // namespace windlass::database::postgres
