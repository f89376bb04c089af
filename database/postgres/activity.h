// What other clients of a PostgreSQL server are doing.
#pragma once

#include "database/postgres/session.h"

namespace windlass::database::postgres {

absl::StatusOr<OpenTransactions> FindOpenTransactions(Session& session);

}  // namespace windlass::database::postgres
