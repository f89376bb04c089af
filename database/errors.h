// Errors that every driver gives in the same way.
#pragma once

#include <span>

#include "base/status.h"
#include "database/column.h"

namespace windlass::database {

// `error` as the kNotFound of Connection::Validate, with its code and its offset.
absl::Status AsNotFound(const absl::Status& error);

// Somebody has altered a table between Tables::Read and the query's run.
absl::Status ColumnsChanged();

// ColumnsChanged unless the query, now that it runs, has the columns that its reader announced.
// `SELECT *` would otherwise put values under the wrong names.
absl::Status CheckSameColumns(std::span<const Column> announced, std::span<const Column> found);

}  // namespace windlass::database
