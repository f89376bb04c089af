// Writes rows into SQLite through one reused statement.
#pragma once

#include <memory>
#include <vector>

#include "database/sqlite/database.h"
#include "database/tables.h"

namespace windlass::database::sqlite {

// As Tables::Write and Tables::WriteNewest.
absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Database& db, const Tables& tables,
                                                      const Table& table,
                                                      const std::vector<Column>& columns,
                                                      const std::vector<size_t>& key,
                                                      std::optional<size_t> newest = {});

}  // namespace windlass::database::sqlite
