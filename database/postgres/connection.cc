#include "database/postgres/connection.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/time/clock.h>

#include <utility>

#include "database/postgres/activity.h"
#include "database/postgres/citus.h"
#include "database/postgres/receipts.h"
#include "database/postgres/session.h"
#include "database/postgres/tables.h"
#include "database/receipt_row.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::postgres {
namespace {

constexpr Duration kRollbackGrace = 5 * kSecond;

bool IsOneRow(const PGresult* result) { return PQresultStatus(result) == PGRES_SINGLE_TUPLE; }

// Adds up the rows that a statement returned or changed, from its results.
void CountRows(PGresult* result, std::int64_t& rows) {
  std::int64_t reported = 0;
  if (IsOneRow(result)) {
    ++rows;
  } else if (absl::SimpleAtoi(PQcmdTuples(result), &reported)) {
    rows = reported;
  }
}

// What steps' statements may have left in the session, where a later step would meet it.
class Litter {
 public:
  // To tidy up costs more than a small insert does, so statements that only change rows are
  // trusted to leave nothing.
  void Notice(std::string_view sql) {
    sql::Scanner scanner(sql::Postgres(), sql);
    const sql::Token first = scanner.Next();
    prepared_ = prepared_ || first.IsAny({"deallocate", "discard", "prepare"});
    any_ = any_ || !first.IsAny({"delete", "insert", "merge", "update"});
    for (sql::Token token = first; !any_ && !token.end(); token = scanner.Next()) {
      any_ = token.Is("set_config");
    }
  }

  bool any() const { return any_; }
  bool prepared() const { return prepared_; }

  std::vector<Order> Removal(const Session& session) const {
    std::vector<Order> orders;
    if (!any_) return orders;
    for (const char* sql :
         {"RESET SESSION AUTHORIZATION", "RESET ROLE", "RESET ALL", "CLOSE ALL", "DISCARD TEMP"}) {
      orders.push_back({RawRequest(sql)});
    }
    if (prepared_) orders.push_back({RawRequest("DEALLOCATE ALL")});
    orders.push_back({session.SettingsRequest()});
    return orders;
  }

 private:
  bool any_ = false;
  bool prepared_ = false;
};

class PostgresConnection final : public Connection {
 public:
  explicit PostgresConnection(std::unique_ptr<Session> session)
      : session_(std::move(session)), receipts_(*session_), tables_(MakeTables(*session_)) {}

  absl::Status Start() {
    if (session_->settings().role == Role::kSource) return absl::OkStatus();
    WL_TRY(receipts_.Survey());
    return Recover();
  }

  const sql::Dialect& dialect() const override { return sql::Postgres(); }
  bool alive() const override { return session_->alive(); }
  void SetWatch(const Watch& watch) override { session_->SetWatch(watch); }
  Tables& tables() override { return *tables_; }

  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override {
    return FindOpenTransactions(*session_);
  }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    litter_.Notice(sql);
    std::int64_t rows = 0;
    WL_TRY(Stream(sql, bindings, [&rows](PGresult* result) { CountRows(result, rows); }));
    return rows;
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    Rows rows;
    WL_TRY(Stream(sql, bindings, [&](PGresult* result) {
      const int width = PQnfields(result);
      if (!IsOneRow(result)) {
        for (int i = 0; i < width; ++i) rows.columns.emplace_back(PQfname(result, i));
      } else if (rows.values.size() < max_rows) {
        std::vector<Scalar>& row = rows.values.emplace_back();
        for (int i = 0; i < width; ++i) row.push_back(ValueAt(result, 0, i));
      }
    }));
    return rows;
  }

  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const Request request, MakeRequest(sql, bindings));
    absl::Status status = session_->Prepare("", request);
    const std::string code = DetailOf(status, Detail::kCode);
    // A table, a column, a function, a type or a schema.
    for (const char* missing : {"42P01", "42703", "42883", "42704", "3F000"}) {
      if (code != missing) continue;
      return With(With(absl::NotFoundError(status.message()), Detail::kCode, code), Detail::kOffset,
                  DetailOf(status, Detail::kOffset));
    }
    return status;
  }

  absl::StatusOr<std::string> Install(const std::string& new_id) override {
    const absl::Cleanup roll_back = [this] { Rollback(); };
    return receipts_.Install(new_id);
  }

  absl::StatusOr<Receipts> ReadReceipts(bool lock) override {
    const absl::Cleanup roll_back = [this] { Rollback(); };
    WL_TRY(Tidy());
    WL_ASSIGN(Receipts receipts, receipts_.Read(lock));
    if (lock) WL_TRY(Recover());
    return receipts;
  }

  absl::Status Begin(std::span<const ReceiptMove> moves, Durability durability) override {
    WL_ASSIGN(const std::vector<Order> orders, Opening(moves, durability));
    size_t ended = 0;
    absl::Status status = session_->Pipeline(orders, [&ended](size_t, PGresult* result) {
      ended += IsOneRow(result) ? 0 : 1;
      return absl::OkStatus();
    });
    return status.ok() ? status : NotBegun(std::move(status), moves, orders.size() - ended);
  }

  absl::Status Annotate(const std::string& step, std::int32_t parts,
                        const std::string& note) override {
    return receipts_.Annotate(step, parts, note);
  }

  absl::Status Commit() override {
    if (session_->alive() && PQtransactionStatus(session_->handle()) != PQTRANS_INTRANS) {
      Rollback();
      return Failed("the transaction had failed, and was rolled back");
    }
    size_t ended = 0;
    return Conclude({}, ended, [](size_t, PGresult*) { return absl::OkStatus(); });
  }

  void Rollback() override {
    if (!session_->alive()) return;
    const Watch watch = session_->watch();
    session_->SetWatch({.deadline = SteadyTime() + kRollbackGrace});
    session_->Abandon();
    if (session_->in_transaction() && !session_->Run(RawRequest("ROLLBACK")).ok())
      session_->Close();
    if (session_->alive() && !Tidy().ok()) session_->Close();
    session_->SetWatch(watch);
  }

  absl::Status Transact(const ReceiptMove& move, Durability durability,
                        std::span<const std::string_view> statements, const Bindings& bindings,
                        const StatementDone& done) override {
    WL_ASSIGN(std::vector<Order> orders, Opening({&move, 1}, durability));
    const size_t first = orders.size();
    const auto in_statement = [first](const absl::Status& error, size_t order) {
      return With(error, Detail::kSequence, std::to_string(order - first + 1));
    };
    for (const std::string_view sql : statements) {
      absl::StatusOr<Request> request = MakeRequest(sql, bindings);
      if (!request.ok()) return in_statement(request.status(), orders.size());
      litter_.Notice(sql);
      orders.push_back({.request = *std::move(request), .prompt = true});
    }
    const size_t last = orders.size();
    // The last statement's outcome may as well come with that of a COMMIT that does not wait.
    if (durability == Durability::kLater && !session_->pooled()) orders.back().prompt = false;
    size_t ended = 0;
    std::int64_t rows = 0;
    absl::Status refused;
    absl::Status status = Conclude(std::move(orders), ended, [&](size_t order, PGresult* result) {
      if (order < first || order >= last) return absl::OkStatus();
      CountRows(result, rows);
      if (!IsOneRow(result)) refused = done(std::exchange(rows, 0));
      return refused;
    });
    if (status.ok()) return status;
    if (ended < first) return NotBegun(std::move(status), {&move, 1}, first - ended);
    Rollback();
    return refused.ok() && ended < last ? in_statement(status, ended) : status;
  }

  absl::Status Flush(const ChainHead& head) override {
    const absl::Cleanup roll_back = [this] { Rollback(); };
    WL_TRY(Tidy());
    return receipts_.StoreHead(head);
  }

  // Behind a pooler no lock outlasts a transaction. There, the step's statements carry a mark, and
  // the fence is free while no running statement has it.
  absl::Status Fence(const std::string& step) override {
    const std::int64_t key = LockKey(session_->settings().plan, step);
    const std::string mark = FenceMark(key);
    const Request take = session_->pooled()
                             ? RawRequest(
                                   "SELECT count(*) = 0 FROM pg_catalog.pg_stat_activity "
                                   "WHERE state = 'active' AND starts_with(query, $1)",
                                   {mark})
                             : RawRequest("SELECT pg_try_advisory_lock($1::bigint)", {key});
    // To wait inside a statement would hold a snapshot, for which CREATE INDEX CONCURRENTLY waits.
    const Time deadline = SteadyTime() + session_->settings().lock_timeout;
    while (true) {
      WL_ASSIGN(const Result taken, session_->Run(take));
      if (std::get<bool>(ValueAt(taken.get(), 0, 0))) break;
      if (SteadyTime() >= deadline) {
        return receipts_.HeldTooLong(key, fmt::format("the fence of `{}`", step));
      }
      absl::SleepFor(absl::Microseconds(Watch::kInterval));
    }
    if (session_->pooled()) fence_mark_ = mark;
    return absl::OkStatus();
  }

  absl::Status Unfence(const std::string& step) override {
    fence_mark_.clear();
    absl::Status status = Tidy();
    if (status.ok() && !session_->pooled()) {
      status = session_
                   ->Run(RawRequest("SELECT pg_advisory_unlock($1::bigint)",
                                    {LockKey(session_->settings().plan, step)}))
                   .status();
    }
    if (!status.ok()) session_->Close();  // which ends the lock too
    return status;
  }

 private:
  // Runs one statement, whose rows come one at a time.
  absl::Status Stream(std::string_view sql, const Bindings& bindings,
                      const std::function<void(PGresult*)>& take) {
    WL_ASSIGN(Request request, MakeRequest(sql, bindings));
    if (!fence_mark_.empty()) {
      request.sql.insert(0, fence_mark_);
      for (Request::Shift& shift : request.shifts) shift.bound += fence_mark_.size();
      request.shifts.insert(request.shifts.begin(), {fence_mark_.size(), 0});
    }
    const bool commits = !session_->in_transaction();
    const int warnings = session_->warnings();
    WL_TRY(session_->Send(request));
    PQsetSingleRowMode(session_->handle());
    while (true) {
      WL_ASSIGN(const Result result, session_->Next(&request));
      if (!result) break;
      const ExecStatusType kind = PQresultStatus(result.get());
      if (kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT) {
        session_->Abandon();
        return Failed("COPY has no STDIN or STDOUT in a step");
      }
      take(result.get());
    }
    return commits && session_->warnings() != warnings ? Recover() : absl::OkStatus();
  }

  absl::StatusOr<std::vector<Order>> Opening(std::span<const ReceiptMove> moves,
                                             Durability durability) {
    WL_TRY(Tidy());
    absl::StatusOr<std::vector<Order>> orders = receipts_.Opening(moves, durability);
    if (!orders.ok()) Rollback();
    return orders;
  }

  // Sends `orders`, COMMIT and the tidying up in one round trip, which a pooler gives to one server
  // connection. `ended` counts the orders that succeeded.
  absl::Status Conclude(std::vector<Order> orders, size_t& ended, const Session::Take& take) {
    WL_TRY(session_->watch().Check());
    std::ranges::move(receipts_.Closing(), std::back_inserter(orders));
    const size_t commit = orders.size() - 1;
    std::ranges::move(litter_.Removal(*session_), std::back_inserter(orders));
    const int warnings = session_->warnings();
    bool refused = false;
    absl::Status status = session_->Pipeline(orders, [&](size_t order, PGresult* result) {
      absl::Status taken = take(order, result);
      refused = !taken.ok();
      ended += IsOneRow(result) ? 0 : 1;
      return taken;
    });
    if (status.ok()) {
      Tidied();
      return session_->warnings() == warnings ? status : RecoverOrClose();
    }
    if (ended > commit) {  // only the tidying up failed
      absl::Status recovered =
          session_->warnings() == warnings ? absl::OkStatus() : RecoverOrClose();
      session_->Close();
      return recovered;
    }
    if (session_->in_transaction()) return status;  // the COMMIT was skipped
    const bool answered = !refused && status.code() == absl::StatusCode::kUnknown;
    if (!answered || receipts_.on_citus()) session_->Close();
    return status;
  }

  // The error of a pipeline that failed with `left` orders of its opening not done.
  absl::Status NotBegun(absl::Status error, std::span<const ReceiptMove> moves, size_t left) {
    Rollback();
    const bool in_move = left > 0 && left <= moves.size();
    return receipts_.Explain(std::move(error),
                             in_move ? moves[moves.size() - left] : ReceiptMove());
  }

  absl::Status Tidy() {
    if (!litter_.any()) return absl::OkStatus();
    WL_TRY(session_->RunAll(litter_.Removal(*session_)));
    Tidied();
    return absl::OkStatus();
  }

  void Tidied() {
    if (litter_.prepared()) receipts_.ForgetPrepared();
    litter_ = {};
  }

  absl::Status Recover() {
    const bool needed = receipts_.on_citus() && session_->settings().role == Role::kWarehouse;
    return needed ? RecoverShards(*session_) : absl::OkStatus();
  }

  // After a COMMIT, an error must leave the outcome to the receipt.
  absl::Status RecoverOrClose() {
    absl::Status status = Recover();
    if (!status.ok()) session_->Close();
    return status;
  }

  std::unique_ptr<Session> session_;
  ReceiptStore receipts_;
  std::unique_ptr<Tables> tables_;
  Litter litter_;
  std::string fence_mark_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(std::unique_ptr<Session> session, Session::Open(settings, watch));
  auto connection = std::make_unique<PostgresConnection>(std::move(session));
  WL_TRY(connection->Start());
  return connection;
}

}  // namespace windlass::database::postgres
