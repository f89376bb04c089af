// Rows in bulk through ODBC.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "database/odbc/link.h"
#include "database/tables.h"

namespace windlass::database::odbc {

// As Tables::Read, for any driver.
absl::StatusOr<std::unique_ptr<RowReader>> MakeReader(Link& link, std::string_view sql,
                                                      const Bindings& bindings);

// As Tables::Write, for MariaDB and MySQL.
absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Link& link, const Tables& tables,
                                                      const Table& table,
                                                      const std::vector<Column>& columns,
                                                      const std::vector<size_t>& key);

}  // namespace windlass::database::odbc
