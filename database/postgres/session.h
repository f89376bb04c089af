// An open, non-blocking libpq connection: requests, waiting and errors.
#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/binding.h"
#include "database/connection.h"

namespace windlass::database::postgres {

struct ResultClearer {
  void operator()(PGresult* result) const { PQclear(result); }
};
using Result = std::unique_ptr<PGresult, ResultClearer>;

// One statement with `$N` placeholders, and their values. Times go as timestamptz, integers as
// integer or bigint, doubles as numeric, and strings without a type, as literals would.
using Request = BoundSql;

// Of SQL as a user wrote it, with :names.
absl::StatusOr<Request> MakeRequest(std::string_view sql, const Bindings& bindings);
// Of SQL that has `$N` already.
Request RawRequest(std::string sql, std::vector<Scalar> values = {});

// The connection speaks UTF-8, has `DateStyle` ISO, and the database's `timezone` as `TimeZone`.
// Errors are as Connection describes them. After an error from any call that sends or waits,
// nothing is in flight: the session is ready for a request (in a failed transaction, if it was in
// one), or it is not alive. Behind a pooler, use no named statement and no state that outlasts a
// transaction.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(const Settings& settings,
                                                       const Watch& watch);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Stays valid when the connection is lost. Call nothing on it that waits.
  PGconn* handle() const { return handle_; }
  const Settings& settings() const { return settings_; }
  const Watch& watch() const { return watch_; }
  void SetWatch(const Watch& watch) { watch_ = watch; }
  bool alive() const { return alive_; }
  bool pooled() const { return pooled_; }
  bool in_transaction() const { return alive_ && PQtransactionStatus(handle_) != PQTRANS_IDLE; }

  // Send, and Next until the end. Returns the last result; for COPY, the one that starts it.
  absl::StatusOr<Result> Run(const Request& request);

  // Queues the request; PQsetSingleRowMode may follow. `binary` is the format of its results.
  absl::Status Send(const Request& request, bool binary = false);

  // Waits for the next result, which is null after the last. A result that is an error comes back
  // as a status, with its offset in `request`, if given, as that was written.
  absl::StatusOr<Result> Next(const Request* request = nullptr);

  // For COPY FROM STDIN: PutCopyData returns once the data is sent. After EndCopy, call Next until
  // the end; to give up instead, call Abandon.
  absl::Status PutCopyData(std::string_view data);
  absl::Status EndCopy();

  // Waits until more input has come, and consumes it: for PQgetCopyData's asynchronous mode.
  absl::Status AwaitInput();

  // Cancels whatever is in flight, a COPY too, and drops its results. Ignores the watch, and
  // closes the connection rather than wait long.
  void Abandon();

  // Closes the connection, and returns libpq's last error as that of a lost connection.
  absl::Status Lost();
  void Close();

  // The error that `result` holds.
  absl::Status ErrorOf(const PGresult* result, const Request* request = nullptr);

 private:
  Session(Settings settings, const Watch& watch);

  PGconn* handle_ = nullptr;
  Settings settings_;
  Watch watch_;
  bool alive_ = false;
  bool pooled_ = false;
};

// A value of a result in text format: NULL, bool, std::int64_t, double, or else its text.
Scalar ValueAt(const PGresult* result, int row, int column);

}  // namespace windlass::database::postgres
