#include "database/postgres/receipts.h"

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <optional>
#include <utility>

#include "base/secrets.h"
#include "database/postgres/citus.h"
#include "database/receipt_row.h"
#include "database/sql_receipts.h"
#include "sql/names.h"

namespace windlass::database::postgres {
namespace {

// A pipeline goes on unless a statement fails, so one that must stop it divides by zero.
constexpr std::string_view kDivisionByZero = "22012";
constexpr std::string_view kLockNotAvailable = "55P03";

// Behind a pooler, the comment that begins each statement run under the fence `key`.
std::string FenceMark(std::int64_t key) { return fmt::format("/* windlass {} */ ", key); }

// Every move holds the plan's advisory lock, shared, until its transaction ends; to take it
// exclusively is to wait for them all, rows not yet visible included. The tables are always named
// with their schema, so that a step's `search_path` cannot hide them.
class PostgresReceipts final : public SqlReceipts {
 public:
  PostgresReceipts(Connection& owner, Client& client, Transactions& transactions)
      : SqlReceipts(
            owner, client.settings().plan,
            {.integer = "bigint",
             .flag = "boolean",
             .time = "timestamptz",
             .name = "text",
             .text = "text",
             // Half-empty pages let a row's next version stay beside it, without a new index entry.
             .table_options = "WITH (fillfactor = 45)",
             .read_time = "to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')",
             .replace_head = "INSERT INTO {} VALUES (:plan, :journal, :event, :hash) ON CONFLICT "
                             "(plan, journal) DO UPDATE SET event = excluded.event, "
                             "hash = excluded.hash"}),
        client_(client),
        transactions_(transactions),
        lock_key_(LockKey(client.settings().plan, "")) {}

  absl::StatusOr<std::string> Install(const std::string& new_id) override {
    absl::StatusOr<std::string> id = SqlReceipts::Install(new_id);
    if (DetailOf(id.status(), Detail::kCode) != kLockNotAvailable) return id;
    return HeldTooLong(LockKey("", ""), "the `windlass_*` tables, which need a migration,");
  }

  absl::StatusOr<Receipts> Read(bool lock) override {
    absl::StatusOr<Receipts> receipts = SqlReceipts::Read(lock);
    if (DetailOf(receipts.status(), Detail::kCode) == kLockNotAvailable) {
      return HeldTooLong(lock_key_, "the plan's receipts");
    }
    if (receipts.ok() && lock) WL_TRY(transactions_.Recover());
    return receipts;
  }

  absl::Status Begin(std::span<const ReceiptMove> moves, Durability durability) override {
    WL_ASSIGN(const std::vector<Order> orders, Opening(moves, durability, nullptr));
    size_t ended = 0;
    absl::Status status = client_.Pipeline(orders, [&ended](size_t, PGresult* result) {
      ended += IsOneRow(result) ? 0 : 1;
      return absl::OkStatus();
    });
    return status.ok() ? status : NotBegun(std::move(status), moves, orders.size() - ended);
  }

  absl::Status Transact(std::span<const ReceiptMove> moves, Durability durability,
                        std::span<const std::string_view> statements, const Bindings& bindings,
                        const StatementDone& done) override {
    const bool chained = client_.in_chain();
    Whole whole;
    if (chained) {
      WL_CHECK(!chain_.empty() && !moves.empty() && chain_.front().step == moves.front().step);
      whole = std::move(chain_.front());
      chain_.pop_front();
    } else {
      WL_ASSIGN(whole, OrdersOf({moves, statements, &bindings}, durability));
    }
    const size_t last = whole.first + statements.size();
    size_t ended = 0;
    std::int64_t rows = 0;
    absl::Status refused;
    const Client::Take take = [&](size_t order, PGresult* result) {
      if (order < whole.first || order >= last) return absl::OkStatus();
      CountRows(result, rows);
      if (!IsOneRow(result)) refused = done(std::exchange(rows, 0));
      return refused;
    };
    absl::Status status = chained ? ReadChained(whole, ended, take)
                                  : transactions_.Conclude(std::move(whole.orders), ended, take);
    if (status.ok()) return status;
    if (ended < whole.first) {
      status = NotBegun(std::move(status), moves, whole.first - ended);
    } else {
      transactions_.Rollback();
      if (refused.ok() && ended < last) status = InStatement(status, ended - whole.first);
    }
    if (std::exchange(holds_chain_lock_, false) && !client_.Run(ChainLock(false)).ok()) {
      client_.Close();  // which ends the lock too
    }
    return status;
  }

  // Behind a pooler no lock outlasts a transaction, and on Citus a commit may call for a recovery.
  bool sends_chains() const override { return !client_.pooled() && !transactions_.on_citus(); }

  // The server skips the rest of a pipeline after an error. The plan's lock is held from the first
  // transaction to the last, so that nobody settles between two of a dead client's.
  size_t SendChain(std::span<const WholeTransaction> chain, Durability durability) override {
    chain_.clear();
    if (!sends_chains()) return 0;
    const auto sendable = [](const Order& order) { return CheckValues(order.request).ok(); };
    for (const WholeTransaction& transaction : chain) {
      if (std::ranges::any_of(transaction.statements, MayLitter)) break;
      absl::StatusOr<Whole> whole = OrdersOf(transaction, durability);
      // Transact meets the same error, and reports it for the right step.
      if (!whole.ok() || !std::ranges::all_of(whole->orders, sendable)) break;
      whole->step = transaction.moves.front().step;
      whole->orders.back().prompt = false;
      chain_.push_back(*std::move(whole));
    }
    if (chain_.size() < 2) return 0;
    for (Whole* end : {&chain_.front(), &chain_.back()}) {
      end->lock = end->orders.size();
      end->orders.push_back({ChainLock(end == &chain_.front())});
    }
    std::vector<std::span<const Order>> parts;
    parts.reserve(chain_.size());
    for (Whole& whole : chain_) {
      whole.orders.push_back({.request = RawRequest("COMMIT"), .prompt = true});
      parts.emplace_back(whole.orders);
    }
    // After an error, either nothing was sent or the connection is closed.
    return client_.StartChain(parts).ok() ? chain_.size() : 0;
  }

  // Behind a pooler no lock outlasts a transaction. There, the step's statements carry a mark, and
  // the fence is free while no running statement has it.
  absl::Status Fence(const std::string& step) override {
    const std::int64_t key = LockKey(client_.settings().plan, step);
    const std::string mark = FenceMark(key);
    if (client_.pooled()) WL_TRY(RequireTracking());
    const Request take = client_.pooled()
                             ? RawRequest(
                                   "SELECT count(*) = 0 FROM pg_catalog.pg_stat_activity "
                                   "WHERE state = 'active' AND starts_with(query, $1)",
                                   {mark})
                             : RawRequest("SELECT pg_try_advisory_lock($1::bigint)", {key});
    // To wait inside a statement would hold a snapshot, for which CREATE INDEX CONCURRENTLY waits.
    const Time deadline = SteadyTime() + client_.settings().lock_timeout;
    while (true) {
      WL_ASSIGN(const Result taken, client_.Run(take));
      if (std::get<bool>(ValueAt(taken.get(), 0, 0))) break;
      if (SteadyTime() >= deadline) {
        return HeldTooLong(key, fmt::format("the fence of `{}`", step));
      }
      absl::SleepFor(absl::Microseconds(Watch::kInterval));
    }
    if (client_.pooled()) transactions_.SetFenceMark(mark);
    return absl::OkStatus();
  }

  absl::Status Unfence(const std::string& step) override {
    transactions_.SetFenceMark("");
    absl::Status status = transactions_.Tidy();
    if (status.ok() && !client_.pooled()) {
      status = client_
                   .Run(RawRequest("SELECT pg_advisory_unlock($1::bigint)",
                                   {LockKey(client_.settings().plan, step)}))
                   .status();
    }
    if (!status.ok()) client_.Close();  // which ends the lock too
    return status;
  }

 private:
  // The orders of a whole transaction. Only in a chain do they include the COMMIT.
  struct Whole {
    std::vector<Order> orders;
    size_t first = 0;  // the order of its first statement
    std::string step;
    std::optional<size_t> lock;  // the order that takes or frees the chain's lock
  };

  static absl::Status InStatement(const absl::Status& error, size_t index) {
    return With(error, Detail::kSequence, std::to_string(index + 1));
  }

  absl::StatusOr<Whole> OrdersOf(const WholeTransaction& transaction, Durability durability) {
    Whole whole;
    WL_ASSIGN(whole.orders, Opening(transaction.moves, durability, &transaction.statements));
    whole.first = whole.orders.size();
    for (const std::string_view sql : transaction.statements) {
      absl::StatusOr<Request> request = MakeRequest(sql, *transaction.bindings);
      if (!request.ok()) return InStatement(request.status(), whole.orders.size() - whole.first);
      whole.orders.push_back({.request = *std::move(request), .prompt = true});
    }
    // The last statement's outcome may as well come with that of a COMMIT that does not wait.
    if (durability == Durability::kLater && !client_.pooled()) whole.orders.back().prompt = false;
    return whole;
  }

  Request ChainLock(bool take) const {
    return RawRequest(take ? "SELECT pg_advisory_lock_shared($1::bigint)"
                           : "SELECT pg_advisory_unlock_shared($1::bigint)",
                      {lock_key_});
  }

  // As Transactions::Conclude, for a transaction that is on its way.
  absl::Status ReadChained(const Whole& whole, size_t& ended, const Client::Take& take) {
    absl::Status status = client_.ReadPart(whole.orders, [&](size_t order, PGresult* result) {
      if (IsOneRow(result)) return take(order, result);
      ++ended;
      if (order == whole.lock) holds_chain_lock_ = !holds_chain_lock_;
      return take(order, result);
    });
    if (status.ok()) {
      if (chain_.empty() && !client_.EndChain().ok()) client_.Close();
    } else if (!client_.in_transaction() && status.code() != absl::StatusCode::kUnknown) {
      client_.Close();  // the server has not plainly refused the COMMIT
    }
    return status;
  }

  std::string Qualified(std::string_view table) const override {
    return schema_.empty() ? std::string(table) : fmt::format("{}.{}", schema_, table);
  }

  absl::StatusOr<Rows> ReadCatalog() override {
    return connection().Query(
        "SELECT relname::text, attname::text FROM pg_catalog.pg_class AS c "
        "JOIN pg_catalog.pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped "
        "WHERE relnamespace = to_regnamespace(nullif(:schema, '')) AND relkind NOT IN ('i', 'I') "
        "AND relname LIKE 'windlass\\_%'",
        {{"schema", schema_}}, Connection::kAllRows);
  }

  absl::Status BeginReading(bool lock) override { return BeginUnder(lock_key_, lock); }

  absl::Status Exclusively(const Work& work) override {
    WL_TRY(BeginUnder(LockKey("", ""), true));
    WL_TRY(client_
               .Run(RawRequest("SELECT set_config('synchronous_commit', $1, true)",
                               {transactions_.CommitSetting(Durability::kNow)}))
               .status());
    WL_TRY(MakeSchema());
    WL_TRY(work());
    return transactions_.Commit();
  }

  // IF NOT EXISTS would ask for the right to make schemas, even where there is nothing to make.
  absl::Status MakeSchema() {
    if (client_.settings().schema.empty()) return absl::OkStatus();
    WL_ASSIGN(const Result missing,
              client_.Run(
                  RawRequest("SELECT current_user WHERE to_regnamespace($1) IS NULL", {schema_})));
    if (PQntuples(missing.get()) == 0) return absl::OkStatus();
    const Settings& settings = client_.settings();
    if (settings.plan.find('/') != std::string::npos &&
        settings.schema == PQgetvalue(missing.get(), 0, 0)) {
      return With(
          Failed(fmt::format(
              "the environment's `schema` has the name of its role, {}. PostgreSQL looks there "
              "first, so an environment without `schema` would take its tables for its own",
              schema_)),
          Detail::kNext,
          fmt::format("choose another name; or, if that cannot happen, run `CREATE SCHEMA {};`",
                      schema_));
    }
    return client_.Run(RawRequest("CREATE SCHEMA " + schema_)).status();
  }

  absl::Status RequireTracking() {
    WL_ASSIGN(const Result found,
              client_.Run(RawRequest("SELECT quote_ident(session_user) "
                                     "WHERE NOT current_setting('track_activities')::boolean")));
    if (PQntuples(found.get()) == 0) return absl::OkStatus();
    return With(
        Failed("behind a pooler with `track_activities` off, windlass cannot tell whether "
               "an earlier attempt of a step outside a transaction is still running"),
        Detail::kNext,
        fmt::format("as a superuser, run `ALTER ROLE {} SET track_activities = on;` and have "
                    "the pooler reconnect; or connect without the pooler",
                    Redact(PQgetvalue(found.get(), 0, 0))));
  }

  // Under READ COMMITTED, each statement sees whatever committed while we waited for the lock.
  absl::Status BeginUnder(std::int64_t key, bool lock) {
    WL_TRY(transactions_.Tidy());
    WL_TRY(Locate());
    return client_.RunAll(std::vector<Order>{
        {RawRequest("BEGIN ISOLATION LEVEL READ COMMITTED")},
        {RawRequest("SELECT set_config('lock_timeout', $1, true)", {LockTimeout()})},
        {RawRequest("SELECT pg_advisory_xact_lock($1::bigint) WHERE $2", {key, lock})}});
  }

  // Finds the schema that holds the tables, or else the one in which they will be made.
  absl::Status Locate() {
    if (const std::string& own = client_.settings().schema; !own.empty()) {
      schema_ = sql::QuoteWith('"', own);
    }
    if (!schema_.empty()) return absl::OkStatus();
    WL_ASSIGN(
        const Result found,
        client_.Run(RawRequest(
            "SELECT coalesce((SELECT relnamespace::regnamespace::text FROM pg_catalog.pg_class "
            "WHERE oid = to_regclass('windlass_receipts')), quote_ident(current_schema()))")));
    schema_ = PQgetvalue(found.get(), 0, 0);
    return absl::OkStatus();
  }

  std::string LockTimeout() const {
    return std::to_string(std::clamp<Duration>(client_.settings().lock_timeout / kMillisecond, 1,
                                               std::numeric_limits<std::int32_t>::max()));
  }

  // One statement does it all, for speed: it bounds its own waits, takes the lock, moves the
  // receipt or fails, and leaves the settings for the step. `names` gets those of its values.
  std::string PipelinedMoveSql(const ReceiptMove& move, std::vector<std::string>& names) const {
    const Placeholder placeholder = [&](const OwnColumn& value) {
      names.emplace_back(value.name);
      return fmt::format("${}::{}", names.size(), spelling().TypeName(value.type));
    };
    const std::string locked = fmt::format(
        "(SELECT pg_advisory_xact_lock_shared({}) IS NOT NULL FROM set_config('lock_timeout', "
        "'{}', true))",
        lock_key_, LockTimeout());
    std::string change;
    if (move.from_counter == 0 && !move.to.exists()) {
      change =
          fmt::format("SELECT WHERE {} AND NOT EXISTS ({})", locked, MoveSql(move, placeholder));
    } else {
      change = MoveSql(move, placeholder, locked) +
               (move.from_counter == 0 ? " ON CONFLICT DO NOTHING RETURNING 1" : " RETURNING 1");
    }
    return fmt::format(
        "WITH receipt AS ({}) SELECT 1 / count(*), set_config('lock_timeout', '{}', true), "
        "set_config('synchronous_commit', {}, true) FROM receipt",
        change, transactions_.own_lock_timeout(),
        placeholder({"synchronous_commit", OwnColumn::Type::kText}));
  }

  absl::StatusOr<Order> MoveOrder(const ReceiptMove& move, Durability durability) {
    Bindings bindings = MoveValues(move);
    bindings["synchronous_commit"] = transactions_.CommitSetting(durability);
    const auto values_of = [&bindings](const std::vector<std::string>& names) {
      std::vector<Scalar> values;
      values.reserve(names.size());
      for (const std::string& name : names) values.push_back(std::move(bindings.at(name)));
      return values;
    };
    std::vector<std::string> names;
    if (client_.pooled()) {
      std::string sql = PipelinedMoveSql(move, names);
      return Order{RawRequest(std::move(sql), values_of(names))};
    }
    std::string name = fmt::format("windlass_move_{}", ShapeOf(move));
    auto& prepared = transactions_.prepared();
    if (!prepared.contains(name)) {
      WL_TRY(client_.Prepare(name, RawRequest(PipelinedMoveSql(move, names))));
      prepared[name] = std::move(names);
    }
    Request request = RawRequest("", values_of(prepared[name]));
    return Order{std::move(request), std::move(name)};
  }

  // BEGIN and its settings, then an order for each move, in that order and last. `statements` are
  // all that the transaction will run, if they are known.
  absl::StatusOr<std::vector<Order>> Opening(std::span<const ReceiptMove> moves,
                                             Durability durability,
                                             const std::span<const std::string_view>* statements) {
    absl::Cleanup roll_back = [this] { transactions_.Rollback(); };
    WL_TRY(transactions_.Tidy());
    WL_TRY(Locate());
    if (statements != nullptr) {
      for (const std::string_view sql : *statements) transactions_.Notice(sql);
    }
    std::vector<Order> orders = transactions_.Beginning(statements != nullptr);
    if (moves.empty()) {
      orders.push_back({RawRequest("SELECT set_config('synchronous_commit', $1, true)",
                                   {transactions_.CommitSetting(durability)})});
    }
    if (client_.pooled()) orders.push_back(transactions_.SameServerOrder());
    if (transactions_.on_citus() && !moves.empty()) {
      const std::string table = Qualified("windlass_two_phase");
      if (!has_shards_) {
        WL_ASSIGN(has_shards_, MakeTwoPhaseTable(client_, table));
      }
      if (has_shards_) orders.push_back({TwoPhaseRequest(table)});
    }
    for (const ReceiptMove& move : moves) {
      WL_ASSIGN(Order order, MoveOrder(move, durability));
      orders.push_back(std::move(order));
    }
    std::move(roll_back).Cancel();
    return orders;
  }

  // The error of a pipeline that failed with `left` orders of its opening not done.
  absl::Status NotBegun(absl::Status error, std::span<const ReceiptMove> moves, size_t left) {
    transactions_.Rollback();
    const std::string code = DetailOf(error, Detail::kCode);
    if (left == 0 || left > moves.size()) {
      if (code != kDivisionByZero) return error;
      client_.Close();
      return With(absl::UnavailableError("the server behind the pooler has restarted or changed"),
                  Detail::kCode, "08006");
    }
    const std::string& step = moves[moves.size() - left].step;
    if (code == kDivisionByZero) return ReceiptChanged(step);
    if (code != kLockNotAvailable) return error;
    return HeldTooLong(lock_key_, fmt::format("the receipt of `{}`", step));
  }

  // Busy, naming whoever holds the advisory lock `key`, which stands for `what`.
  absl::Status HeldTooLong(std::int64_t key, std::string_view what) {
    // Failing a holder of the lock itself, someone has locked the table or its rows by hand.
    const Request request = RawRequest(R"(
    SELECT pid, concat_ws(', ', 'role ' || usename, 'application ' || nullif(application_name, ''),
                          'from ' || host(client_addr), state)
    FROM pg_catalog.pg_locks JOIN pg_catalog.pg_stat_activity USING (pid)
    WHERE granted AND pid <> pg_backend_pid() AND datname = current_database()
      AND (locktype = 'advisory' AND objsubid = 1 AND (classid::int8 << 32 | objid::int8) = $1
           OR state = 'active' AND starts_with(query, $2)
           OR relation = to_regclass($3) AND mode <> 'AccessShareLock')
    ORDER BY relation IS NOT NULL, xact_start LIMIT 1)",
                                       {key, FenceMark(key), Qualified("windlass_receipts")});
    WL_ASSIGN(const Result found, client_.Run(request));
    const std::string held = fmt::format("has held {} for over {}", what,
                                         FormatDuration(client_.settings().lock_timeout));
    if (PQntuples(found.get()) == 0) return Busy("another connection " + held);
    const std::string pid = PQgetvalue(found.get(), 0, 0);
    return Busy(
        fmt::format("the server's process {0} ({1}) {2}; wait for it, or end it with `SELECT "
                    "pg_terminate_backend({0})`",
                    pid, Redact(PQgetvalue(found.get(), 0, 1)), held));
  }

  Client& client_;
  Transactions& transactions_;
  std::int64_t lock_key_;
  std::string schema_;  // quoted; empty if `search_path` names none that exists
  bool has_shards_ = false;
  std::deque<Whole> chain_;  // sent and not yet read, while the client is in a chain
  bool holds_chain_lock_ = false;
};

}  // namespace

std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Client& client,
                                           Transactions& transactions) {
  return std::make_unique<PostgresReceipts>(connection, client, transactions);
}

}  // namespace windlass::database::postgres
