// A database as the home of a mirror: how its tables are named, made, changed and pruned.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "database/connection.h"
#include "database/tables.h"

namespace windlass::database {

// A table as it is to be. Only the names and types of its columns count.
struct Layout {
  std::string sql;
  std::vector<Column> columns;
  std::vector<std::string> key;
};

// Works through a connection, which outlives it. Where DDL commits, call the functions that change
// definitions outside a transaction.
class MirrorWarehouse {
 public:
  explicit MirrorWarehouse(Connection& connection) : connection_(connection) {}
  virtual ~MirrorWarehouse() = default;

  Connection& connection() const { return connection_; }

  // Whether two names that differ only in letter case may be one table.
  virtual bool folds_names() const { return true; }
  virtual bool keeps_negative_zero() const { return false; }

  // The table `name` under a mirror's `into`, which may be empty.
  virtual sql::TableName Place(const std::string& into, const std::string& name) const;
  // Makes the schema unless it exists.
  virtual absl::Status MakeSchema(const std::string& schema) = 0;

  // Makes an empty table. It may lack its key until FinishTable, since rows load faster that way.
  virtual absl::Status MakeTable(const Layout& layout);
  virtual absl::Status FinishTable(const Layout& /*layout*/) { return absl::OkStatus(); }

  // Gives the columns in `retyped` their new types, and the table the layout's key. The table has
  // all the layout's columns. Values that do not convert may be lost, and under another key every
  // row is, so the caller must compare the table afterwards.
  virtual absl::Status Reshape(const Table& table, const Layout& layout,
                               std::span<const Column> retyped) = 0;
  // Whether Reshape has failed only because a view reads a column whose type is to change.
  virtual bool IsHeldByView(const absl::Status& /*error*/) const { return false; }

  // An expression that tells apart the rows of a table without a key, until they are changed.
  virtual std::string Locator() const = 0;
  // Deletes the rows for which Locator gave these values, as text.
  virtual absl::Status DeleteAt(const Table& table, std::span<const std::string> locators);

  // An empty temporary table with the key columns of `table`. There is one at a time.
  absl::StatusOr<Table> MakeKeys(const Table& table, std::span<const Column> key);
  // Call it when the keys are written.
  virtual absl::Status KeysWritten() { return absl::OkStatus(); }
  // A condition for the rows that have those keys, and a statement that deletes them.
  std::string HasKeys(const ColumnLists& lists) const;
  virtual std::string DeleteKeys(const Table& table, const ColumnLists& lists) const;
  absl::Status DropKeys();

 protected:
  static constexpr const char* kKeys = "windlass_keys";

  virtual std::string DropKeysSql() const { return fmt::format("DROP TABLE IF EXISTS {}", kKeys); }

  absl::Status Run(const std::string& sql) { return connection_.Execute(sql, {}).status(); }
  // Names the statement in its error.
  absl::Status Define(const std::string& sql);
  std::string Quote(const std::string& name) const { return connection_.tables().Quote(name); }
  std::string ColumnList(const Layout& layout) const;
  std::string KeyClause(const Layout& layout) const;

 private:
  Connection& connection_;
};

// Null for a database that cannot hold a mirror.
std::unique_ptr<MirrorWarehouse> MirrorWarehouseOf(Connection& connection);

}  // namespace windlass::database
