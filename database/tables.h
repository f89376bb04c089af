// A database's tables: their names, their columns, and their rows in bulk.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/status.h"
#include "database/column.h"
#include "sql/names.h"

namespace windlass::database {

struct Table {
  std::string schema;  // as the database spells them
  std::string name;
  std::string sql;  // quoted, and with its schema where needed: fit for SQL and for Describe
  bool view = false;

  // List leaves the rest empty.
  std::vector<Column> columns;           // in the table's order
  std::vector<std::string> primary_key;  // in the key's order
  // The primary key, and each unique index on plain columns that covers all rows at all times.
  std::vector<std::vector<std::string>> unique_keys;
  // Why a write to it cannot commit and roll back with a receipt; empty if it can.
  std::string not_atomic;
  bool inserts_atomic = false;   // `not_atomic` is about a part that no INSERT reaches
  bool unlogged = false;         // a crash of the server empties it, or a part of it
  bool hides_rows = false;       // row-level security applies to this connection
  bool has_rules = false;        // the database rewrites statements on it
  size_t name_limit = SIZE_MAX;  // the database cuts longer names to so many bytes

  // The column spelt exactly so, else the only one that differs in letter case alone, else null.
  // A name that is too long is first cut, as the database would cut it.
  const Column* Find(std::string_view column) const;

  bool InUniqueKey(const Column& column) const;

  // Whether an INSERT of `written` can find the row to update by itself: `key` (places in
  // `written`) is a unique key, and no column is left out that an inserted row would need.
  bool UpsertsByInsert(std::span<const Column> written, std::span<const size_t> key) const;
};

// The first `limit` bytes of `name` at most, in whole characters.
std::string_view CutName(std::string_view name, size_t limit);

// A query's rows, one at a time, in constant memory. From the first Next until the last, or until
// the reader is destroyed, its connection can do nothing else.
class RowReader {
 public:
  virtual ~RowReader() = default;

  virtual const std::vector<Column>& columns() const = 0;

  // Fills `row`, which has a place for each column, or returns false after the last row. The
  // values hold until the next call.
  virtual absl::StatusOr<bool> Next(std::span<Value> row) = 0;
};

// Writes rows in the open transaction. Until Finish, or until the writer is destroyed, its
// connection can do nothing else. After an error, or without Finish, the caller must roll back.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  // Takes values that a Fitter has made for the writer's columns. An error may be that of an
  // earlier row.
  virtual absl::Status Add(std::span<const Value> row) = 0;

  // In place of Add: takes all of a reader that has not begun, whose columns are the writer's, if
  // it can do so without looking at the values. Returns how many, or nothing if it cannot.
  using Progress = std::function<void(std::int64_t rows)>;
  virtual absl::StatusOr<std::optional<std::int64_t>> Drain(RowReader& /*reader*/,
                                                            const Progress& /*progress*/) {
    return std::optional<std::int64_t>();
  }

  // Returns the number of rows inserted or updated.
  virtual absl::StatusOr<std::int64_t> Finish() = 0;

  // After Finish, with a key: how many of those rows were new, if the database tells.
  virtual std::optional<std::int64_t> inserted() const { return std::nullopt; }

  // After an error: the row that the database refused, from 1, or 0 if it did not say.
  virtual std::int64_t refused_row() const = 0;
};

// Errors are as those of Connection. Readers and writers must not outlive their connection.
class Tables {
 public:
  virtual ~Tables() = default;

  // Makes any text one identifier.
  virtual std::string Quote(std::string_view identifier) const {
    return sql::QuoteWith('"', identifier);
  }

  // The SQL name for a table that is to be made: quoted, in the letter case that the database
  // would give `written`.
  virtual absl::StatusOr<std::string> QuoteTable(std::string_view written) const;

  // The users' tables and views, by schema and name; not the system's, nor `windlass_*`.
  virtual absl::StatusOr<std::vector<Table>> List() = 0;

  // The table or view that `written` names in SQL, else the only one that differs from it in
  // letter case alone, else nothing. Sees the open transaction, and never spoils it by a miss.
  virtual absl::StatusOr<std::optional<Table>> Describe(std::string_view written) = 0;

  // The type of this database that holds every value of `column`, which may be another's.
  virtual std::string TypeFor(const Column& column, bool in_key) const = 0;

  // SQL that gives a column of the table a type that holds every value of `wider`, and keeps its
  // values. It has no last semicolon. Empty if the database has no safe way.
  virtual std::string Retype(const Table& /*table*/, const Column& /*column*/,
                             const Column& /*wider*/) const {
    return "";
  }

  // Runs CREATE TABLE or ALTER TABLE … ADD COLUMN without ending the open transaction. Where DDL
  // cannot be rolled back, it commits apart from the transaction, and stays.
  virtual absl::Status Define(const std::string& sql) = 0;

  // Resolves the query, so that its columns are known. It runs from the first Next.
  virtual absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                          const Bindings& bindings) = 0;

  // `columns` are some of the table's, and `key` holds places in `columns`. With a key, a row
  // updates the rows that have its key, or else is inserted, and of equal keys the last wins. The
  // table needs no unique index for that.
  virtual absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table,
                                                           std::vector<Column> columns,
                                                           std::vector<size_t> key) = 0;

  // Write with a key, but no row replaces one whose column at the place `newest` is greater. NULL
  // is less than any value, and of equal ones the last wins.
  virtual absl::StatusOr<std::unique_ptr<RowWriter>> WriteNewest(const Table& table,
                                                                 const std::vector<Column>& columns,
                                                                 const std::vector<size_t>& key,
                                                                 size_t newest);

  // Whether `error` of a writer is about a row's values, such as a broken constraint, and the
  // transaction can go on from a savepoint.
  virtual bool CanPassOver(const absl::Status& /*error*/) const { return false; }
  virtual bool has_savepoints() const { return false; }
};

// SQL for WriteNewest: true if the value `offered` may replace the value `held`.
std::string IsNoOlder(std::string_view offered, std::string_view held);

// Writes the lists that a statement on some columns needs.
class ColumnLists {
 public:
  ColumnLists(const Tables& tables, std::span<const Column> columns, std::span<const size_t> key);

  // Each joins `pattern` once for each column, with `{0}` as the column's quoted name.
  std::string All(std::string_view pattern = "{0}", std::string_view glue = ", ") const;
  std::string Key(std::string_view pattern = "{0}", std::string_view glue = ", ") const;
  std::string Rest(std::string_view pattern) const;

  bool only_key() const { return rest_.empty(); }

 private:
  std::vector<std::string> all_;
  std::vector<std::string> key_;
  std::vector<std::string> rest_;
};

}  // namespace windlass::database
