#include "database/postgres/receipts.h"

#include <algorithm>
#include <limits>

#include "base/secrets.h"
#include "database/postgres/citus.h"
#include "database/receipt_row.h"

namespace windlass::database::postgres {
namespace {

// A pipeline goes on unless a statement fails, so one that must stop it divides by zero.
constexpr std::string_view kDivisionByZero = "22012";
constexpr std::string_view kLockNotAvailable = "55P03";
constexpr std::string_view kServerStart = "extract(epoch FROM pg_postmaster_start_time())::text";

const char* ReceiptTypeName(ReceiptColumn::Type type) {
  switch (type) {
    case ReceiptColumn::Type::kInteger:
      return "bigint";
    case ReceiptColumn::Type::kFlag:
      return "boolean";
    case ReceiptColumn::Type::kTime:
      return "timestamptz";
    default:
      return "text";
  }
}

std::vector<Scalar> FirstRow(const PGresult* result) {
  std::vector<Scalar> row(PQnfields(result));
  for (int i = 0; i < PQnfields(result); ++i) row[i] = ValueAt(result, 0, i);
  return row;
}

}  // namespace

std::string FenceMark(std::int64_t key) { return fmt::format("/* windlass {} */ ", key); }

ReceiptStore::ReceiptStore(Session& session)
    : session_(session), lock_key_(LockKey(session.settings().plan, "")) {}

absl::Status ReceiptStore::Survey() {
  WL_ASSIGN(const Result found,
            session_.Run(RawRequest(fmt::format(
                "SELECT coalesce((SELECT relnamespace::regnamespace::text FROM pg_catalog.pg_class "
                "WHERE oid = to_regclass('windlass_receipts')), quote_ident(current_schema())), "
                "to_regclass('windlass_receipts') IS NOT NULL AND to_regclass('windlass_heads') IS "
                "NOT NULL "
                "AND to_regclass('windlass_warehouse') IS NOT NULL, "
                "current_setting('citus.version', true) IS NOT NULL, "
                "current_setting('synchronous_commit'), "
                "current_setting('lock_timeout'), {}",
                kServerStart))));
  const std::vector<Scalar> row = FirstRow(found.get());
  schema_ = FormatScalar(row[0]);
  installed_ = std::get<bool>(row[1]);
  on_citus_ = std::get<bool>(row[2]);
  own_commit_setting_ = FormatScalar(row[3]);
  own_lock_timeout_ = FormatScalar(row[4]);
  if (server_started_.empty()) server_started_ = FormatScalar(row[5]);
  return absl::OkStatus();
}

std::string ReceiptStore::Qualified(std::string_view table) const {
  return schema_.empty() ? std::string(table) : fmt::format("{}.{}", schema_, table);
}

std::string ReceiptStore::LockTimeout() const {
  return std::to_string(std::clamp<Duration>(session_.settings().lock_timeout / kMillisecond, 1,
                                             std::numeric_limits<std::int32_t>::max()));
}

std::string ReceiptStore::CommitSetting(Durability durability) const {
  if (durability == Durability::kLater && !session_.pooled() && !on_citus_) return "off";
  return own_commit_setting_ == "off" ? "local" : own_commit_setting_;
}

absl::StatusOr<std::string> ReceiptStore::Install(const std::string& new_id) {
  const Request read_id = RawRequest("SELECT id FROM " + Qualified("windlass_warehouse"));
  if (installed_) {
    WL_ASSIGN(const Result found, session_.Run(read_id));
    if (PQntuples(found.get()) > 0) return FormatScalar(ValueAt(found.get(), 0, 0));
  }
  std::string columns;
  for (const ReceiptColumn& column : ReceiptColumns()) {
    columns += fmt::format("{} {}{}, ", column.name, ReceiptTypeName(column.type),
                           column.type == ReceiptColumn::Type::kTime ? "" : " NOT NULL");
  }
  const std::string create = "CREATE TABLE IF NOT EXISTS ";
  WL_TRY(session_.RunAll(std::vector<Order>{
      {RawRequest("BEGIN ISOLATION LEVEL READ COMMITTED")},
      {RawRequest("SELECT set_config('synchronous_commit', $1, true), "
                  "set_config('lock_timeout', $2, true)",
                  {CommitSetting(Durability::kNow), LockTimeout()})},
      {RawRequest("SELECT pg_advisory_xact_lock($1::bigint)", {LockKey("", "")})},
      // Half-empty pages let a row's next version stay beside it, without a new index entry.
      {RawRequest(create + Qualified("windlass_receipts") +
                  " (plan text NOT NULL, step text NOT NULL, " + columns +
                  "PRIMARY KEY (plan, step)) WITH (fillfactor = 45)")},
      {RawRequest(create + Qualified("windlass_heads") +
                  " (plan text NOT NULL, journal text NOT NULL, event bigint NOT NULL, "
                  "hash text NOT NULL, PRIMARY KEY (plan, journal))")},
      {RawRequest(create + Qualified("windlass_warehouse") +
                  " (one integer PRIMARY KEY CHECK (one = 1), id text NOT NULL)")},
      {RawRequest("INSERT INTO " + Qualified("windlass_warehouse") +
                      " VALUES (1, $1) ON CONFLICT DO NOTHING",
                  {new_id})},
      {RawRequest("COMMIT")},
  }));
  installed_ = true;
  WL_ASSIGN(const Result found, session_.Run(read_id));
  if (PQntuples(found.get()) == 0) return Failed("`windlass_warehouse` was emptied just now");
  return FormatScalar(ValueAt(found.get(), 0, 0));
}

absl::StatusOr<Receipts> ReceiptStore::Read(bool lock) {
  if (!installed_) WL_TRY(Survey());
  Receipts receipts;
  if (!installed_) return receipts;
  std::string columns;
  for (const ReceiptColumn& column : ReceiptColumns()) {
    columns += column.type == ReceiptColumn::Type::kTime
                   ? fmt::format(", to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')",
                                 column.name)
                   : fmt::format(", {}", column.name);
  }
  const std::string& plan = session_.settings().plan;
  enum Part : std::uint8_t { kId = 3, kRows, kHeads };
  // Under READ COMMITTED, each SELECT sees whatever committed while we waited for the lock.
  const std::vector<Order> orders{
      {RawRequest("BEGIN ISOLATION LEVEL READ COMMITTED")},
      {RawRequest("SELECT set_config('lock_timeout', $1, true)", {LockTimeout()})},
      {RawRequest("SELECT pg_advisory_xact_lock($1::bigint) WHERE $2", {lock_key_, lock})},
      {RawRequest("SELECT id FROM " + Qualified("windlass_warehouse"))},
      {RawRequest(fmt::format("SELECT step{} FROM {} WHERE plan = $1", columns,
                              Qualified("windlass_receipts")),
                  {plan})},
      {RawRequest(fmt::format("SELECT journal, event::bigint, hash FROM {} WHERE plan = $1",
                              Qualified("windlass_heads")),
                  {plan})},
      {RawRequest("COMMIT")}};
  const absl::Status status = session_.Pipeline(orders, [&](size_t order, PGresult* result) {
    if (PQntuples(result) == 0) return absl::OkStatus();
    const std::vector<Scalar> row = FirstRow(result);
    const std::string key = FormatScalar(row[0]);
    if (order == kId) receipts.warehouse = key;
    if (order == kHeads)
      receipts.heads[key] = {key, std::get<std::int64_t>(row[1]), FormatScalar(row[2])};
    if (order == kRows) {
      WL_ASSIGN(receipts.by_step[key], ReceiptFromRow(key, std::span(row).subspan(1)));
    }
    return absl::OkStatus();
  });
  if (status.ok()) return receipts;
  if (DetailOf(status, Detail::kCode) != kLockNotAvailable) return status;
  WL_TRY(session_.Run(RawRequest("ROLLBACK")).status());
  return HeldTooLong(lock_key_, "the plan's receipts");
}

absl::Status ReceiptStore::StoreHead(const ChainHead& head) {
  WL_ASSIGN(std::vector<Order> orders, Opening({}, Durability::kNow));
  orders.push_back({RawRequest("INSERT INTO " + Qualified("windlass_heads") +
                                   " VALUES ($1, $2, $3, $4) ON CONFLICT (plan, journal) "
                                   "DO UPDATE SET event = excluded.event, hash = excluded.hash",
                               {session_.settings().plan, head.journal, head.event, head.hash})});
  orders.push_back({RawRequest("COMMIT")});
  return Explain(session_.RunAll(orders), {});
}

// One statement does it all, for speed: it bounds its own waits, takes the lock, moves the receipt
// or fails, and leaves the settings for the step. $1 to $4 are the receipt expected.
std::string ReceiptStore::MoveSql(const ReceiptMove& move) const {
  const std::string table = Qualified("windlass_receipts");
  const std::string locked = fmt::format(
      "(SELECT pg_advisory_xact_lock_shared({}) IS NOT NULL FROM set_config('lock_timeout', '{}', "
      "true))",
      lock_key_, LockTimeout());
  const std::string row = "plan = $1::text AND step = $2::text";
  const std::string expected = row + " AND counter = $3::bigint AND token = $4::bigint";
  const std::string none = "$3::bigint = 0 AND $4::bigint IS NOT NULL";
  std::string values;
  int number = 5;
  for (const ReceiptColumn& column : ReceiptColumns()) {
    values += fmt::format("{}${}::{}", values.empty() ? "" : ", ", ++number,
                          ReceiptTypeName(column.type));
  }
  std::string change;
  if (move.from_counter != 0 && move.to.exists()) {
    change = fmt::format("UPDATE {} SET ({}) = ({}) WHERE {} AND {} RETURNING 1", table,
                         ReceiptColumnList(), values, locked, expected);
  } else if (move.from_counter != 0) {
    change = fmt::format("DELETE FROM {} WHERE {} AND {} RETURNING 1", table, locked, expected);
  } else if (move.to.exists()) {
    change = fmt::format(
        "INSERT INTO {} (plan, step, {}) SELECT $1::text, $2::text, {} WHERE {} AND {} "
        "ON CONFLICT DO NOTHING RETURNING 1",
        table, ReceiptColumnList(), values, locked, none);
  } else {
    change = fmt::format("SELECT WHERE {} AND {} AND NOT EXISTS (SELECT FROM {} WHERE {})", locked,
                         none, table, row);
  }
  return fmt::format(
      "WITH receipt AS ({}) SELECT 1 / count(*), set_config('lock_timeout', '{}', true), "
      "set_config('synchronous_commit', $5::text, true) FROM receipt",
      change, own_lock_timeout_);
}

absl::StatusOr<Order> ReceiptStore::MoveOrder(const ReceiptMove& move, Durability durability) {
  std::vector<Scalar> values{session_.settings().plan, move.step, move.from_counter,
                             move.from_token, CommitSetting(durability)};
  if (move.to.exists()) std::ranges::move(ReceiptToRow(move.to), std::back_inserter(values));
  if (session_.pooled()) return Order{RawRequest(MoveSql(move), std::move(values))};
  std::string name =
      fmt::format("windlass_move_{:d}{:d}", move.from_counter != 0, move.to.exists());
  if (!prepared_.contains(name)) {
    WL_TRY(session_.Prepare(name, RawRequest(MoveSql(move))));
    prepared_.insert(name);
  }
  return Order{RawRequest("", std::move(values)), std::move(name)};
}

absl::StatusOr<std::vector<Order>> ReceiptStore::Opening(std::span<const ReceiptMove> moves,
                                                         Durability durability) {
  std::vector<Order> orders{{RawRequest("BEGIN")}};
  if (moves.empty()) {
    orders.push_back({RawRequest("SELECT set_config('synchronous_commit', $1, true)",
                                 {CommitSetting(durability)})});
  }
  if (session_.pooled()) {
    // Our connection outlives a restart or a failover of the server, which may have lost commits.
    orders.push_back(
        {RawRequest(fmt::format("SELECT 1 / ({} = $1)::int, CASE WHEN $2 AND version() !~ 'Visual "
                                "C|mingw|windows' THEN "
                                "set_config('client_connection_check_interval', '500', true) END",
                                kServerStart),
                    {server_started_, PQserverVersion(session_.handle()) >= 140000})});
  }
  if (on_citus_ && !moves.empty()) {
    const std::string table = Qualified("windlass_two_phase");
    if (!has_shards_) {
      WL_ASSIGN(has_shards_, MakeTwoPhaseTable(session_, table));
    }
    if (has_shards_) orders.push_back({TwoPhaseRequest(table)});
  }
  for (const ReceiptMove& move : moves) {
    WL_ASSIGN(Order order, MoveOrder(move, durability));
    orders.push_back(std::move(order));
  }
  return orders;
}

std::vector<Order> ReceiptStore::Closing() const {
  if (!on_citus_) return {{RawRequest("COMMIT")}};
  // Whatever the step has set: a lost commit would part the receipt from the shards for good, and
  // a worker that misses the commit shows only as a warning.
  return {{RawRequest("SELECT set_config('synchronous_commit', $1, true), "
                      "set_config('client_min_messages', 'warning', true)",
                      {CommitSetting(Durability::kNow)})},
          {RawRequest("COMMIT")}};
}

absl::Status ReceiptStore::Explain(absl::Status error, const ReceiptMove& move) {
  const std::string code = DetailOf(error, Detail::kCode);
  if (move.step.empty()) {
    if (code != kDivisionByZero) return error;
    session_.Close();
    return With(absl::UnavailableError("the server behind the pooler has restarted or changed"),
                Detail::kCode, "08006");
  }
  if (code == kDivisionByZero) return ReceiptChanged(move.step);
  if (code == kLockNotAvailable) {
    return HeldTooLong(lock_key_, fmt::format("the receipt of `{}`", move.step));
  }
  return error;
}

absl::Status ReceiptStore::Annotate(const std::string& step, std::int32_t parts,
                                    const std::string& note) {
  return session_
      .Run(RawRequest("UPDATE " + Qualified("windlass_receipts") +
                          " SET parts = $1, note = $2 WHERE plan = $3 AND step = $4",
                      {std::int64_t{parts}, note, session_.settings().plan, step}))
      .status();
}

absl::Status ReceiptStore::HeldTooLong(std::int64_t key, std::string_view what) {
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
  WL_ASSIGN(const Result found, session_.Run(request));
  const std::string held = fmt::format("has held {} for over {}", what,
                                       FormatDuration(session_.settings().lock_timeout));
  if (PQntuples(found.get()) == 0) return Busy("another connection " + held);
  const std::string pid = PQgetvalue(found.get(), 0, 0);
  return Busy(
      fmt::format("the server's process {0} ({1}) {2}; wait for it, or end it with `SELECT "
                  "pg_terminate_backend({0})`",
                  pid, Redact(PQgetvalue(found.get(), 0, 1)), held));
}

}  // namespace windlass::database::postgres
