// Any database with an ODBC driver as a source; MariaDB and MySQL as the warehouse too.
#pragma once

#include <memory>

#include "database/connection.h"

namespace windlass::database::odbc {

// The URL is `odbc:` and then a connection string, or the name of a DSN.
absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch);

}  // namespace windlass::database::odbc
