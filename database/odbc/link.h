// An open ODBC connection: statements, values and errors.
#pragma once

#include <sql.h>
#include <sqlext.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "database/connection.h"
#include "sql/binding.h"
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

enum class Server : std::uint8_t { kMariaDb, kMySql, kOther };

// MariaDB's and MySQL's own number for the error, or 0.
int NativeCode(const absl::Status& error);

// Errors are as Connection describes them. Handles must not outlive their link.
class Link {
 public:
  static absl::StatusOr<std::unique_ptr<Link>> Open(const Settings& settings, const Watch& watch);
  Link(Settings settings, const Watch& watch);
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  // Connects anew, which drops all that the old connection had.
  absl::Status Reopen();
  // Statements must be gone; the server rolls back and drops its locks.
  void Close();
  // While statements remain: makes the link not alive, so that its owner closes it.
  void Spoil() { alive_ = false; }

  const Settings& settings() const { return settings_; }
  const Watch& watch() const { return watch_; }
  void SetWatch(const Watch& watch) { watch_ = watch; }
  bool alive() const { return alive_; }
  Server server() const { return server_; }
  bool mysql_family() const { return server_ != Server::kOther; }
  const sql::Dialect& dialect() const { return mysql_family() ? sql::MySql() : sql::Standard(); }
  // On MariaDB and MySQL: the database that the URL names, and the server's id of this connection.
  const std::string& database() const { return database_; }
  const std::string& id() const { return id_; }

  // Whether a statement has made or dropped a temporary table since the last call.
  bool TakeTemporary() { return std::exchange(temporary_, false); }

  absl::StatusOr<Handle> NewStatement();
  absl::StatusOr<Handle> Prepare(const std::string& sql);

  // Runs `sql`, or else the prepared statement, with `values` for its `?`.
  absl::Status Execute(SQLHSTMT statement, const std::string* sql,
                       const std::vector<Scalar>& values);

  // Returns the number of rows changed or returned.
  absl::StatusOr<std::int64_t> Run(const std::string& sql, const std::vector<Scalar>& values = {});
  absl::StatusOr<Rows> Query(const std::string& sql, const std::vector<Scalar>& values = {},
                             size_t max_rows = Connection::kAllRows);

  // Makes a call that may take long, and cancels it from another thread once the watch says so.
  absl::Status Watched(SQLHSTMT statement, const std::function<SQLRETURN()>& call);

  // The statement's error, unless `code` is success or the end of the data.
  absl::Status Checked(SQLRETURN code, SQLHSTMT statement);

  // Asks MariaDB or MySQL itself whether it refused the last statement. When it refuses an array of
  // rows with "Data truncated", MariaDB's driver reports success and keeps no diagnostics.
  absl::Status HiddenError();

 private:
  absl::StatusOr<Handle> Dial() const;
  absl::Status Configure();
  void Guard();
  void Cancel();

  Settings settings_;
  Watch watch_;
  Handle environment_;
  Handle handle_;
  bool alive_ = false;
  bool temporary_ = false;
  Server server_ = Server::kOther;
  std::string database_;
  std::string id_;

  std::mutex mutex_;
  std::condition_variable closing_changed_;
  SQLHSTMT running_ = nullptr;  // under `mutex_`, like the next two
  bool cancelled_ = false;
  bool closing_ = false;
  std::thread guard_;
};

// The values of `bound`, in order.
std::vector<Scalar> ValuesOf(const sql::BoundSql& bound);

}  // namespace windlass::database::odbc
