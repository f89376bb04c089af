// An open ODBC connection: statements, values and errors.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "database/mysql/transport.h"
#include "database/odbc/libodbc.h"
#include "database/odbc/sockets.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::odbc {

// Frees a handle of the type that it was made with; a connection is closed first.
struct Freer {
  SQLSMALLINT type = SQL_HANDLE_STMT;
  void operator()(SQLHANDLE handle) const;
};
using Handle = std::unique_ptr<void, Freer>;

// ODBC passes an attribute that is a number in place of a pointer.
inline SQLPOINTER NumberAttribute(std::uintptr_t number) {
  return reinterpret_cast<SQLPOINTER>(number);  // NOLINT(performance-no-int-to-ptr)
}

// A connection with all that belongs to it.
struct Dialled {
  Handle environment;
  Handle connection;
  // Those that appeared while it connected. Another thread's may be among them, whose owner then
  // sees a lost connection if this one is cut.
  Sockets sockets;
};

// To MariaDB and MySQL this is a transport. Of any other database it only runs and reads
// statements. Handles must not outlive their link.
class Link final : public mysql::Transport {
 public:
  Link(const Settings& settings, const Watch& watch) : Transport(settings, watch) {}

  // Statements must be gone.
  void Close() override;
  absl::StatusOr<std::unique_ptr<RowReader>> Read(sql::BoundSql query) override;
  absl::StatusOr<std::unique_ptr<RowWriter>> Insert(mysql::Insertion insertion) override;

  bool mysql_family() const { return mysql_family_; }
  const sql::Dialect& dialect() const { return mysql_family() ? sql::MySql() : sql::Standard(); }
  // Whether the driver is MariaDB's, which reaches MySQL too.
  bool mariadb_driver() const { return mariadb_driver_; }

  absl::StatusOr<Handle> NewStatement();
  absl::StatusOr<Handle> Prepare(const std::string& sql);

  // Runs `sql`, or else the prepared statement, with `values` for its `?`.
  absl::Status Execute(SQLHSTMT statement, const std::string* sql,
                       const std::vector<Scalar>& values);

  // Makes a call that may wait for the server, and returns what Checked says of it.
  absl::Status Watched(SQLHSTMT statement, const std::function<SQLRETURN()>& call);

  // The statement's error, unless `code` is success or the end of the data.
  absl::Status Checked(SQLRETURN code, SQLHSTMT statement);

  // Asks MariaDB or MySQL itself whether it refused the last statement. When it refuses an array of
  // rows with "Data truncated", MariaDB's driver reports success and keeps no diagnostics.
  absl::Status HiddenError();

 private:
  absl::Status Dial() override;
  absl::Status SetUp() override;
  std::unique_ptr<Transport> Another(const Settings& settings, const Watch& watch) const override;
  absl::StatusOr<std::int64_t> Send(const std::string& sql, const std::vector<Scalar>& values,
                                    Rows* rows, size_t max_rows) override;
  bool HoldsResults() const override { return true; }
  bool Cancel(const Watch& limit) override;
  bool AtWork(const Watch& limit) override;
  void Cut() override { ShutDown(dialled_->sockets); }

  std::string Info(SQLUSMALLINT what) const;

  std::unique_ptr<Dialled> dialled_;
  bool mysql_family_ = false;
  bool mariadb_driver_ = false;
  SQLHSTMT running_ = nullptr;
};

}  // namespace windlass::database::odbc
