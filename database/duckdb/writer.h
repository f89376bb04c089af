// Rows into a DuckDB table, in chunks.
#pragma once

#include <memory>
#include <vector>

#include "database/duckdb/session.h"

namespace windlass::database::duckdb {

// As Tables::Write and Tables::WriteNewest.
absl::StatusOr<std::unique_ptr<RowWriter>> MakeWriter(Session& session, const Tables& tables,
                                                      const Table& table,
                                                      std::vector<Column> columns,
                                                      const std::vector<size_t>& key,
                                                      std::optional<size_t> newest = {});

}  // namespace windlass::database::duckdb
