// One connection to a DuckDB instance: statements, results and errors.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "database/duckdb/instance.h"
#include "database/tables.h"
#include "sql/binding.h"

namespace windlass::database::duckdb {

// Must not outlive its session's transaction.
struct Prepared {
  OwnedStatement statement;  // null for SQL that holds only comments
  sql::BoundSql bound;
};

// Statements and waits obey the watch. Errors are as Connection describes them.
class Session {
 public:
  Session(Settings settings, const Watch& watch);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Does nothing if it is open. Every statement calls it.
  absl::Status Open();
  // Rolls back, and lets go of the file.
  void Close();

  SessionHandle handle() const { return handle_; }
  const Settings& settings() const { return settings_; }
  const Watch& watch() const { return watch_; }
  void SetWatch(const Watch& watch) { watch_ = watch; }
  // The name by which SQL knows the file. Only after Open.
  const std::string& catalog() const { return instance_name_; }
  std::string schema() const { return settings_.schema.empty() ? "main" : settings_.schema; }
  bool alive() const { return alive_; }
  bool in_transaction() const { return in_transaction_; }
  // Whether the open transaction may have updated or deleted rows of a table of this name. DuckDB
  // would refuse to commit it after an ALTER TABLE.
  bool HasRewritten(const std::string& table) const;

  // Resolves one statement. Its :names become literals, which DuckDB takes also where it takes no
  // parameter, as in a view.
  absl::StatusOr<Prepared> Prepare(std::string_view sql, const Bindings& bindings);
  // Starts the statement. The caller destroys `result`, also after an error.
  absl::Status Start(const Prepared& prepared, RawResult& result);
  // Null after the last.
  absl::StatusOr<OwnedChunk> Fetch(RawResult& result);

  // As those of Connection.
  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings = {});
  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings = {},
                             size_t max_rows = Connection::kAllRows);
  // A warehouse's transaction waits `lock_timeout` for the one before it.
  absl::Status Begin();
  absl::Status Commit();
  void Rollback();

  // Calls the library, and interrupts it when the watch says so. `call` returns false on failure,
  // and `message` then gives the library's words.
  absl::Status Watched(const std::function<bool()>& call,
                       const std::function<const char*()>& message);

 private:
  absl::Status Attach();
  absl::Status Control(const std::string& sql);
  absl::Status Noted(absl::Status error);
  absl::StatusOr<OwnedStatement> Compile(ScriptHandle script, size_t index);
  void NoteRewrites(std::string_view sql, const Bindings& bindings, bool changed_rows);
  absl::Status KeepToSchema(std::string& sql);
  absl::Status NoteSettings(std::string_view sql);
  absl::Status RestoreSettings(const Rows& before);
  absl::Status DetachFiles();
  void Ended();
  void Guard();

  const Settings settings_;
  Watch watch_;
  std::shared_ptr<Instance> instance_;
  SessionHandle handle_ = nullptr;
  std::string instance_name_;
  bool alive_ = true;
  bool in_transaction_ = false;
  bool has_turn_ = false;
  bool erred_ = false;    // in this transaction
  bool altered_ = false;  // a statement has left something that a later step would meet
  bool attached_ = false;
  std::optional<Rows> settings_before_;  // a statement has changed one since
  std::set<std::string> rewritten_;      // in lower case

  // For the thread that interrupts.
  std::mutex mutex_;
  std::condition_variable ending_;
  bool calling_ = false;
  bool ended_ = false;
  std::thread guard_;
};

}  // namespace windlass::database::duckdb
