// The warehouse, as the code of dimensions and cubes uses it.
//
// Where DDL commits, it runs on a second connection and so outlasts a step that fails. The rules
// that keep cubes right there are:
//   - a view is pointed only at rows that are committed;
//   - what exists is read from the database, since `windlass_reports` may lag behind it;
//   - a table is dropped only once no committed report and no view needs it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/tables.h"
#include "loaders/loader.h"
#include "sql/cube_sql.h"
#include "sql/scanner.h"

namespace windlass::cubes {

using Strings = std::vector<std::string>;

// Errors carry the statement as Detail::kSql. Values come back as text, and NULL as "". The
// connection's dialect must have cubes.
class Warehouse {
 public:
  Warehouse(const plan::Plan& plan, database::Connection& connection,
            loaders::Attempt* attempt = nullptr);
  explicit Warehouse(loaders::Attempt& attempt)
      : Warehouse(attempt.plan, attempt.warehouse, &attempt) {}

  const plan::Plan& plan() const { return plan_; }
  loaders::Attempt* attempt() { return attempt_; }  // null outside a step
  database::Connection& connection() { return *connection_; }
  const sql::Dialect& dialect() const { return connection_->dialect(); }
  const sql::CubeSql& fragments() const { return *dialect().cubes(); }
  bool ddl_commits() const { return dialect().abilities().ddl_commits; }
  std::string Quote(std::string_view name) const { return sql::QuoteName(dialect(), name); }

  // From now on `:windlass_<name>` stands for this SQL literal. The planner sees the value, and
  // the journal only the name. No name may be the beginning of another.
  void Set(std::string_view name, std::string literal);

  // Work that the journal shows as a sequence. Both bind the plan's vars.
  absl::StatusOr<std::int64_t> Run(const std::string& sql);
  absl::StatusOr<Strings> RunForRow(const std::string& sql);

  // Bookkeeping, which the journal does not show.
  absl::Status Do(const std::string& sql, const Bindings& bindings = {});
  absl::StatusOr<std::vector<Strings>> Select(const std::string& sql,
                                              const Bindings& bindings = {});
  // For a query that always gives one row. It binds the plan's vars.
  absl::StatusOr<Strings> Row(const std::string& sql);
  // The first value of the first row, if any.
  absl::StatusOr<std::string> Value(const std::string& sql, const Bindings& bindings = {});

  // Runs DDL on what no reader uses yet. It binds the plan's vars.
  absl::Status Define(const std::string& sql);

  // Runs DDL that needs an exclusive lock; an error leaves the transaction usable. Unless DDL
  // commits, it runs all statements or none. Readers queue behind whoever waits for such a lock, so
  // this waits only for a moment, and tries again until `patience` is spent. The default is the
  // warehouse's `lock_timeout`.
  absl::Status Alter(const Strings& statements, std::optional<Duration> patience = {});

  // For a table of windlass's own, whose name needs no quotes.
  absl::StatusOr<bool> Exists(const std::string& table);
  // A column's `type` includes what else a copy of the column would inherit.
  absl::StatusOr<std::optional<database::Table>> Describe(const std::string& written);
  // For a table that must exist.
  absl::StatusOr<std::vector<database::Column>> ColumnsOf(const std::string& written);
  // Binds what a query of sql::CubeSql about this table needs.
  absl::StatusOr<Bindings> About(const std::string& written);
  static Bindings About(const database::Table& table);

  // Where DDL runs. If DDL commits, that is a second connection, on which each statement commits
  // and which does not see the step's own changes. Otherwise it is this object.
  absl::StatusOr<Warehouse*> ForDdl();

  // If DDL commits: waits until no other connection is changing what bears this tag, and keeps
  // others from it until this object is gone. A killed windlass's DDL may still be running.
  absl::Status Reserve(const std::string& tag);

  // Runs `work` with this object in a transaction of its own, and commits that before the step's.
  absl::Status CommitApart(const std::function<absl::Status()>& work);

  // Has `work` run on a new connection once the step has committed. A kill may prevent that.
  void AfterCommit(std::function<absl::Status(Warehouse&)> work);

 private:
  std::string Expand(const std::string& sql) const;
  Watch watch() const { return attempt_ == nullptr ? Watch() : attempt_->watch; }
  absl::Status AllOrNone(const Strings& statements);
  absl::Status WhileLocked(Time end, const std::function<absl::Status()>& attempt) const;

  const plan::Plan& plan_;
  database::Connection* connection_;
  loaders::Attempt* attempt_;
  bool outside_transaction_ = false;
  std::map<std::string, std::string> literals_;
  std::unique_ptr<database::Connection> ddl_connection_;
  std::unique_ptr<Warehouse> for_ddl_;
};

std::string Join(const Strings& parts, std::string_view separator = ", ");
bool Contains(const Strings& list, std::string_view item);
std::string Lower(std::string_view text);
// 0 for NULL.
std::int64_t ToInteger(const std::string& text);
absl::Status WithRemedy(std::string_view message, std::string_view next);

}  // namespace windlass::cubes
