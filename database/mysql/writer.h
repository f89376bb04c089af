// Inserts and upserts on MariaDB and MySQL, over a transport's way of sending many rows.
#pragma once

#include <memory>
#include <vector>

#include "database/mysql/transport.h"

namespace windlass::database::mysql {

// As Tables::Write and Tables::WriteNewest.
absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Transport& transport, const Tables& tables,
                                                      const Table& table,
                                                      const std::vector<Column>& columns,
                                                      const std::vector<size_t>& key,
                                                      std::optional<size_t> newest = {});

// Whether the error of an INSERT of many rows may be that of one row, which can then be found by
// sending each alone. The refused statement has left nothing.
bool BlamesRow(const absl::Status& error);

}  // namespace windlass::database::mysql
