// What other clients of a PostgreSQL server are doing.
#pragma once

#include "database/postgres/client.h"

namespace windlass::database::postgres {

absl::StatusOr<OpenTransactions> FindOpenTransactions(Client& client);

}  // namespace windlass::database::postgres
