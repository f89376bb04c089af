// A way to reach MariaDB or MySQL: libmariadb, or an ODBC driver. The rest of this folder, apart
// from native/, is written over it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "database/call_guard.h"
#include "database/connection.h"
#include "database/mysql/errors.h"
#include "database/tables.h"
#include "sql/binding.h"

namespace windlass::database::mysql {

// An INSERT of many rows: `head`, then the rows, then `tail`.
struct Insertion {
  std::string head;  // ends in VALUES
  std::string tail;
  std::vector<Column> columns;
};

// What a connection has learnt of its server.
struct Server {
  bool mariadb = false;
  std::string database;     // that the URL names; a source may have none
  std::string id;           // of this connection
  std::string host;         // from where the server sees it come, with the port
  std::int64_t packet = 0;  // max_allowed_packet
  bool knows_zone = true;   // the session has the plan's time zone
  // If it has not: the TIMESTAMP columns by their tables, in lower case. Only they depend on it.
  std::multimap<std::string, std::string> zoned_columns;
};

// Errors are as Connection describes them. It never connects again by itself.
class Transport : private CallGuard::Remedies {
 public:
  // Connects, which drops all that an older connection had, and sets the session up.
  absl::Status Reopen();
  // The server rolls back and drops its locks.
  virtual void Close() = 0;

  // A second connection to the same place, that is set up.
  absl::StatusOr<std::unique_ptr<Transport>> OpenAnother(const Settings& settings) const;

  const Settings& settings() const { return settings_; }
  const Watch& watch() const { return watch_; }
  void SetWatch(const Watch& watch) { watch_ = watch; }
  bool alive() const { return alive_; }
  const Server& server() const { return server_; }

  // Each runs one statement, with `values` for its `?`. Run returns the rows changed or returned.
  absl::StatusOr<std::int64_t> Run(const std::string& sql, const std::vector<Scalar>& values = {});
  absl::StatusOr<Rows> Query(const std::string& sql, const std::vector<Scalar>& values = {},
                             size_t max_rows = Connection::kAllRows);

  // Like Run, but never cancelled, so that its outcome is known unless the connection is lost.
  absl::Status RunToEnd(const std::string& sql);

  // As Tables::Read.
  virtual absl::StatusOr<std::unique_ptr<RowReader>> Read(sql::BoundSql query) = 0;
  // A writer whose Finish returns the number of rows that it was given.
  virtual absl::StatusOr<std::unique_ptr<RowWriter>> Insert(Insertion insertion) = 0;

  // Whether a statement has made or dropped a temporary table since the last call.
  bool TakeTemporary() { return std::exchange(temporary_, false); }

  // Whether the caller has begun a transaction by a statement of its own, as for a snapshot.
  bool in_snapshot() const { return in_snapshot_; }

  // Makes a call of the client library that may wait for the server. See CallGuard::Make.
  template <typename Call>
  absl::Status Guarded(const Call& call) {
    if (!alive_) return ConnectionLost(settings_.name);
    absl::Status status = guard_.Make(cancellable_, call);
    if (guard_.cut()) alive_ = false;
    return status;
  }

  // Marks the connection as lost, so that its owner closes it.
  void Spoil() { alive_ = false; }

  bool Cancel(const Watch& limit) override;

 protected:
  Transport(Settings settings, const Watch& watch);

  // Connects, without setting the session up.
  virtual absl::Status Dial() = 0;
  virtual absl::Status SetUp();
  // One of the same kind, that has not dialled.
  virtual std::unique_ptr<Transport> Another(const Settings& settings,
                                             const Watch& watch) const = 0;
  // As Run, and also gives `rows`, if not null, the first `max_rows` of the result.
  virtual absl::StatusOr<std::int64_t> Send(const std::string& sql,
                                            const std::vector<Scalar>& values, Rows* rows,
                                            size_t max_rows) = 0;
  // Whether one call takes a whole result, so that a server that is still sending is at work.
  virtual bool HoldsResults() const = 0;

  bool AtWork(const Watch& limit) override;
  void Evict(const Watch& limit) override;

 private:
  // A second connection, and this one's row of the process list, if the server still has it.
  absl::StatusOr<std::unique_ptr<Transport>> LookAtSelf(const Watch& limit, Rows& process) const;

  Settings settings_;
  Watch watch_;
  Server server_;
  bool alive_ = false;
  bool cancellable_ = true;
  bool temporary_ = false;
  bool in_snapshot_ = false;
  CallGuard guard_;
};

// The statement with `?` for its :names.
absl::StatusOr<sql::BoundSql> Bind(std::string_view sql, const Bindings& bindings);
// The values of `bound`, in order.
std::vector<Scalar> ValuesOf(const sql::BoundSql& bound);

// A value of a result as Rows holds it.
Scalar ScalarOf(const Value& value, Kind kind);

}  // namespace windlass::database::mysql
