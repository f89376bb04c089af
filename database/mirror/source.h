// A database as the source of a mirror: its tables, one snapshot of them, and hashes of their rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/connection.h"
#include "database/tables.h"

namespace windlass::database {

// A table with its partitions counts as one.
struct SourceTable {
  std::string schema;  // as the database spells them
  std::string name;
  std::string sql;  // quoted, fit for SQL and for Describe
  bool view = false;
  bool steady = true;               // a snapshot holds its rows still
  std::int64_t estimate = 0;        // of its rows; 0 if there is none
  std::string condition;            // selects the rows that it had in the snapshot; may be empty
  std::vector<std::int64_t> parts;  // the database's ids of the table and then of its partitions

  // Columns that this connection may not read, and the statement that would let it.
  std::vector<std::string> unreadable;
  std::string grant;
  // The statement without which none of it can be read; empty if it can.
  std::string obstacle;
};

// Works through a connection, which outlives it.
class MirrorSource {
 public:
  explicit MirrorSource(Connection& connection) : connection_(connection) {}
  virtual ~MirrorSource() = default;

  Connection& connection() const { return connection_; }

  // The users' tables and views.
  virtual absl::StatusOr<std::vector<SourceTable>> List();
  // Nothing if it has gone.
  virtual absl::StatusOr<std::optional<Table>> Describe(const SourceTable& source) {
    return connection_.tables().Describe(source.sql);
  }

  // From here until End, the connection reads one state of the database. `exported` names a
  // snapshot that a ChangeStream has made, or is empty for the present.
  virtual absl::Status Begin(const std::string& exported) = 0;
  // Does nothing without Begin.
  absl::Status End();

  // Keeps the tables' definitions as they are until End. Returns false if one has changed since
  // the snapshot, which then cannot show its rows.
  virtual absl::StatusOr<bool> Hold(std::span<const SourceTable* const> tables);

  // SQL expressions. The first is empty where the database cannot hash rows, and the others are
  // then not asked for.
  //
  // A 64-bit integer that depends on every value of the row.
  virtual std::string RowHash(std::span<const Column> /*columns*/) const { return ""; }
  // Integer division that rounds towards zero.
  virtual std::string Quotient(const std::string& dividend, std::int64_t divisor) const;
  // The first 12 bits of the SHA-256 of the value's text, in UTF-8.
  virtual std::string TextHash(const std::string& /*value*/) const { return ""; }

 protected:
  absl::Status Start(std::initializer_list<std::string> statements);

 private:
  Connection& connection_;
  bool begun_ = false;
};

std::unique_ptr<MirrorSource> MirrorSourceOf(Connection& connection);

}  // namespace windlass::database
