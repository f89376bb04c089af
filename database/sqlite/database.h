// An open SQLite database: statements, values and errors.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "database/connection.h"

namespace windlass::database::sqlite {

struct Finalizer {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
// Must not outlive its database or its transaction. Null for SQL that holds only comments.
using Prepared = std::unique_ptr<sqlite3_stmt, Finalizer>;

// Statements and waits for a locked file obey the watch. Errors are as Connection describes them.
class Database {
 public:
  static absl::StatusOr<std::unique_ptr<Database>> Open(const Settings& settings,
                                                        const Watch& watch);
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  sqlite3* handle() const { return handle_; }
  const Settings& settings() const { return settings_; }
  const Watch& watch() const { return watch_; }
  void SetWatch(const Watch& watch) { watch_ = watch; }
  bool in_transaction() const { return sqlite3_get_autocommit(handle_) == 0; }

  // Compiles one statement as it stands; its `?` are the caller's to bind.
  absl::StatusOr<Prepared> Prepare(std::string_view sql);
  // Compiles one statement, with its :names bound.
  absl::StatusOr<Prepared> Prepare(std::string_view sql, const Bindings& bindings);

  // `index` counts from 1. The value is copied; a time is written as TimeValue says.
  absl::Status Bind(sqlite3_stmt* statement, int index, const Scalar& value);

  // True for a row, false at the end.
  absl::StatusOr<bool> Step(sqlite3_stmt* statement);

  // Runs one statement as it stands, and drops its rows.
  absl::Status Run(std::string_view sql);

  // The error that the handle's last call left.
  absl::Status Error() const;

  // A window's bound in this database's `time_format` and `timezone`: an integer, or text in
  // which midnight is the date alone.
  Scalar TimeValue(Time time) const;

  // While set, a statement is refused if the transaction has ended, as SQLite may end one by
  // itself (OR ROLLBACK, a full disk): what followed would commit without its receipt.
  void RequireTransaction(bool required) { transaction_required_ = required; }

  // Set while windlass looks at the catalog, for which SQLite may compile the query of every view.
  void SetDescribing(bool describing) { describing_ = describing; }
  bool describing() const { return describing_; }

  // Like Prepare, but compiles each text once. The statement comes back reset, and stays the
  // database's; step it to its end.
  absl::StatusOr<sqlite3_stmt*> Cached(const std::string& sql);

  // Starts afresh, without temporary tables, attached files and pragmas. No Prepared may be left.
  absl::Status Reopen();

 private:
  Database(Settings settings, const Watch& watch);
  absl::Status OpenHandle(int flags);
  static int OnBusy(void* self, int count);
  static int OnProgress(void* self);

  sqlite3* handle_ = nullptr;
  Settings settings_;
  Watch watch_;
  Time busy_since_ = 0;
  bool transaction_required_ = false;
  bool describing_ = false;
  std::optional<std::pair<Time, Scalar>> last_time_;  // that was bound, and its TimeValue
  std::map<std::string, Prepared> cache_;
};

// A column of the statement's current row: NULL, std::int64_t, double or std::string.
Scalar ColumnValue(sqlite3_stmt* statement, int column);

}  // namespace windlass::database::sqlite
