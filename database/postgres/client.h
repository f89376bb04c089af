// An open, non-blocking libpq connection: requests, waiting and errors.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/connection.h"
#include "database/postgres/network.h"
#include "sql/binding.h"

namespace windlass::database::postgres {

struct ResultClearer {
  void operator()(PGresult* result) const { PQclear(result); }
};
using Result = std::unique_ptr<PGresult, ResultClearer>;

// One statement with `$N` placeholders, and their values. Times go as timestamptz, integers as
// integer or bigint, doubles as numeric, and strings without a type, as literals would.
using Request = sql::BoundSql;

// Of SQL as a user wrote it, with :names.
absl::StatusOr<Request> MakeRequest(std::string_view sql, const Bindings& bindings);
// Of SQL that has `$N` already.
Request RawRequest(std::string sql, std::vector<Scalar> values = {});

// Fails for values that the protocol cannot carry.
absl::Status CheckValues(const Request& request);

// One statement of a pipeline.
struct Order {
  Request request;
  std::string prepared;  // if set, runs this prepared statement with the request's values
  bool prompt = false;   // its outcome is sent as soon as it ends, not with the next ones
};

// The connection speaks UTF-8, has `DateStyle` ISO, and the database's `timezone` as `TimeZone`.
// Errors are as Connection describes them. After an error from any call that sends or waits,
// nothing is in flight: the client is ready for a request (in a failed transaction, if it was in
// one), or it is not alive. Behind a pooler, use no named statement and no state that outlasts a
// transaction.
class Client {
 public:
  static absl::StatusOr<std::unique_ptr<Client>> Open(const Settings& settings, const Watch& watch);
  // For the change log. It takes only simple queries, and has none of the settings above.
  static absl::StatusOr<std::unique_ptr<Client>> OpenForReplication(const Settings& settings,
                                                                    const Watch& watch);
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Stays valid when the connection is lost. Call nothing on it that waits.
  PGconn* handle() const { return handle_; }
  const Settings& settings() const { return settings_; }
  const Watch& watch() const { return watch_; }
  void SetWatch(const Watch& watch) { watch_ = watch; }
  bool alive() const { return alive_; }
  bool pooled() const { return pooled_; }
  bool in_transaction() const { return alive_ && PQtransactionStatus(handle_) != PQTRANS_IDLE; }

  // How many warnings the server has sent.
  int warnings() const { return warnings_; }
  // Gives the connection its settings again, after RESET ALL.
  Request SettingsRequest() const;

  // A pooler does not carry `search_path` from one server connection to the next. So unless its
  // default is Settings::schema, each transaction must run this order first; else there is none.
  std::optional<Order> SchemaOrder() const;
  // Where that is needed and no transaction is open, opens one that ends with the next request.
  // Send and Prepare call it; a pipeline does not.
  absl::Status EnterSchema();

  // Send, and Next until the end. Returns the last result; for COPY, the one that starts it.
  absl::StatusOr<Result> Run(const Request& request);

  // Queues the request; PQsetSingleRowMode may follow. `binary` is the format of its results.
  absl::Status Send(const Request& request, bool binary = false);

  // Waits for the next result, which is null after the last. A result that is an error comes back
  // as a status, with its offset in `request`, if given, as that was written.
  absl::StatusOr<Result> Next(const Request* request = nullptr);

  // Parses and resolves a statement without running it. The name may be empty.
  absl::Status Prepare(const std::string& name, const Request& request);

  // Sends all orders in one round trip. `take` gets each result with its order's index: the rows
  // one at a time, then the outcome. The first error, its own too, ends the pipeline: after a
  // statement's error the later ones have not run, but after any other they may have.
  using Take = std::function<absl::Status(size_t order, PGresult* result)>;
  absl::Status Pipeline(std::span<const Order> orders, const Take& take);
  // A pipeline whose results nobody needs.
  absl::Status RunAll(std::span<const Order> orders);

  // A pipeline of several transactions, whose results are read part by part: StartChain with all
  // the parts, ReadPart with each in turn, and EndChain. An error ends it, as for Pipeline. To
  // abandon it closes the connection, since the results that are dropped may be those of commits.
  absl::Status StartChain(std::span<const std::span<const Order>> parts);
  absl::Status ReadPart(std::span<const Order> orders, const Take& take);
  absl::Status EndChain();
  bool in_chain() const { return alive_ && chained_; }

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
  Client(Settings settings, const Watch& watch);

  static absl::StatusOr<std::unique_ptr<Client>> Connect(const Settings& settings,
                                                         const Watch& watch, bool replication);
  static void OnNotice(void* self, const PGresult* notice);
  absl::Status Configure();
  absl::Status Queue(const Request& request, const std::string& prepared, bool binary);
  absl::StatusOr<Result> Last(const Request& request);
  absl::Status SendPipeline(std::span<const std::span<const Order>> parts);
  absl::Status ReadOrders(std::span<const Order> orders, const Take& take);
  // Waits until input has come, or, with `until_sent`, until all output has gone.
  absl::Status Await(bool until_sent);
  // Sends and receives what the socket takes, waiting a little. False if nothing moved.
  absl::StatusOr<bool> Exchange(bool until_sent);
  // Drops the results that have come. True once nothing is in flight.
  bool Discard();
  // Both end the transaction of EnterSchema, if there is one.
  absl::Status CommitEntered();
  void RollBackEntered();

  PGconn* handle_ = nullptr;
  Settings settings_;
  Watch watch_;
  bool alive_ = false;
  bool pooled_ = false;
  bool sending_ = false;
  bool chained_ = false;
  bool sets_schema_ = false;  // in each transaction
  bool entered_ = false;
  Backend backend_;
  std::string role_;  // quoted
  int warnings_ = 0;
};

// A value of a result in text format: NULL, bool, std::int64_t, double, or else its text.
Scalar ValueAt(const PGresult* result, int row, int column);

}  // namespace windlass::database::postgres
