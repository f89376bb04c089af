// Other clients' transactions on a MariaDB or MySQL server.
#pragma once

#include "database/mysql/transport.h"

namespace windlass::database::mysql {

// As Connection::ReadOpenTransactions. Call it outside a transaction.
absl::StatusOr<OpenTransactions> FindOpenTransactions(Transport& transport);

}  // namespace windlass::database::mysql
