// Brings a query's rows into the table of an incremental or a history model.
#pragma once

#include <cstdint>
#include <string>

#include "database/tables.h"
#include "loaders/loader.h"
#include "loaders/model/query.h"

namespace windlass::loaders::model {

// In each of these, `table` has the model's name and the query's columns, and `rows` is a table or
// a query in parentheses with those columns.

// Whether the query has the columns that the model's keys name, and none that windlass adds.
absl::Status CheckColumns(const Attempt& attempt, const plan::Model& model,
                          const database::Table& table);

// Fails for a row outside the window, and for a key that repeats or holds a NULL. No `on_check`
// lets these pass, since the table could not stay right.
absl::Status CheckNewRows(Attempt& attempt, const plan::Model& model, const database::Table& table,
                          const std::string& rows);

// Returns how many rows it changed.
absl::StatusOr<std::int64_t> MergeIncrement(Attempt& attempt, const plan::Model& model,
                                            const database::Table& table, const std::string& rows);
// Runs the query, checks its rows, and brings them into the history. Returns how many rows it
// changed. `new_key` says that the current versions may have been told apart by another key.
absl::StatusOr<std::int64_t> MergeHistory(Attempt& attempt, const plan::Model& model,
                                          const database::Table& table, bool new_key);

// The temporary table in which a query's rows wait.
inline constexpr const char* kNewRows = "windlass_model_rows";
// Makes it from the query, with `around` that, for joins by the columns `key`, which may be empty.
absl::Status StageRows(Attempt& attempt, const plan::Model& model, AroundQuery around,
                       const std::string& key);
absl::Status DropStagedRows(Attempt& attempt);

// The table's columns, and those of the model's key, joined by commas.
std::string ListColumns(const Attempt& attempt, const database::Table& table);
absl::StatusOr<std::string> ListKey(const Attempt& attempt, const plan::Model& model,
                                    const database::Table& table);

// Runs and journals a statement that windlass wrote.
absl::StatusOr<std::int64_t> RunWritten(Attempt& attempt, const std::string& sql);

}  // namespace windlass::loaders::model
