#include "database/postgres/transactions.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <iterator>

#include "database/postgres/citus.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::postgres {
namespace {

constexpr Duration kRollbackGrace = 5 * kSecond;
constexpr std::string_view kServerStart = "extract(epoch FROM pg_postmaster_start_time())::text";

}  // namespace

void CountRows(PGresult* result, std::int64_t& rows) {
  std::int64_t reported = 0;
  if (IsOneRow(result)) {
    ++rows;
  } else if (absl::SimpleAtoi(PQcmdTuples(result), &reported)) {
    rows = reported;
  }
}

// To tidy up costs more than a small insert does, so statements that only change rows are trusted
// to leave nothing.
bool MayLitter(std::string_view sql) {
  sql::Scanner scanner(sql::Postgres(), sql);
  if (!scanner.Next().IsAny({"delete", "insert", "merge", "update"})) return true;
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.Is("set_config")) return true;
  }
  return false;
}

absl::Status Transactions::Survey() {
  WL_ASSIGN(const Result found,
            client_.Run(RawRequest(fmt::format(
                "SELECT current_setting('citus.version', true) IS NOT NULL, "
                "current_setting('synchronous_commit'), current_setting('lock_timeout'), {}",
                kServerStart))));
  on_citus_ = std::get<bool>(ValueAt(found.get(), 0, 0));
  own_commit_setting_ = PQgetvalue(found.get(), 0, 1);
  own_lock_timeout_ = PQgetvalue(found.get(), 0, 2);
  server_started_ = PQgetvalue(found.get(), 0, 3);
  return absl::OkStatus();
}

std::string Transactions::CommitSetting(Durability durability) const {
  if (durability == Durability::kLater && !client_.pooled() && !on_citus_) return "off";
  return own_commit_setting_ == "off" ? "local" : own_commit_setting_;
}

Order Transactions::SameServerOrder() const {
  return {RawRequest(
      fmt::format("SELECT 1 / ({} = $1)::int, set_config('idle_in_transaction_session_timeout', "
                  "'0', true), CASE WHEN $2 AND version() !~ 'Visual C|mingw|windows' "
                  "THEN set_config('client_connection_check_interval', '500', true) END",
                  kServerStart),
      {server_started_, PQserverVersion(client_.handle()) >= 140000})};
}

std::vector<Order> Transactions::Beginning(bool noticed) {
  // Whatever the default: a statement that has waited for a lock must see what its holder did.
  std::vector<Order> orders{{RawRequest("BEGIN ISOLATION LEVEL READ COMMITTED")}};
  if (client_.pooled() && (!noticed || littered_)) {
    orders.push_back(pool_settings_.NoteAll());
    littered_ = noted_ = true;
    new_names_ = false;
  }
  if (std::optional<Order> schema = client_.SchemaOrder()) orders.push_back(*std::move(schema));
  return orders;
}

std::vector<Order> Transactions::Closing() const {
  if (!on_citus_) return {{RawRequest("COMMIT")}};
  // Whatever the step has set: a lost commit would part the receipt from the shards for good, and
  // a worker that misses the commit shows only as a warning.
  return {{RawRequest("SELECT set_config('synchronous_commit', $1, true), "
                      "set_config('client_min_messages', 'warning', true)",
                      {CommitSetting(Durability::kNow)})},
          {RawRequest("COMMIT")}};
}

absl::Status Transactions::Conclude(std::vector<Order> orders, size_t& ended,
                                    const Client::Take& take) {
  WL_TRY(client_.watch().Check());
  std::ranges::move(Closing(), std::back_inserter(orders));
  const size_t commit = orders.size() - 1;
  std::ranges::move(Tidying(), std::back_inserter(orders));
  const int warnings = client_.warnings();
  bool refused = false;
  absl::Status status = client_.Pipeline(orders, [&](size_t order, PGresult* result) {
    absl::Status taken = take(order, result);
    refused = !taken.ok();
    ended += IsOneRow(result) ? 0 : 1;
    return taken;
  });
  if (status.ok()) {
    Tidied();
    return client_.warnings() == warnings ? status : RecoverOrClose();
  }
  if (ended > commit) {  // only the tidying up failed
    absl::Status recovered = client_.warnings() == warnings ? absl::OkStatus() : RecoverOrClose();
    client_.Close();
    return recovered;
  }
  if (client_.in_transaction()) return status;  // the COMMIT was skipped
  const bool answered = !refused && status.code() == absl::StatusCode::kUnknown;
  if (!answered || on_citus_) client_.Close();
  return status;
}

absl::Status Transactions::Commit() {
  if (client_.alive() && PQtransactionStatus(client_.handle()) != PQTRANS_INTRANS) {
    Rollback();
    return Failed("the transaction had failed, and was rolled back");
  }
  size_t ended = 0;
  return Conclude({}, ended, [](size_t, PGresult*) { return absl::OkStatus(); });
}

void Transactions::Rollback() {
  if (!client_.alive()) return;
  const Watch watch = client_.watch();
  client_.SetWatch({.deadline = SteadyTime() + kRollbackGrace});
  client_.Abandon();
  if (client_.in_transaction() && !client_.Run(RawRequest("ROLLBACK")).ok()) client_.Close();
  if (client_.alive() && !Tidy().ok()) client_.Close();
  client_.SetWatch(watch);
}

void Transactions::Notice(std::string_view sql) {
  const sql::Token first = sql::Scanner(sql::Postgres(), sql).Next();
  deallocated_ = deallocated_ || first.IsAny({"deallocate", "discard", "prepare"});
  littered_ = littered_ || MayLitter(sql);
  if (client_.pooled() && littered_ && pool_settings_.Notice(sql)) new_names_ = true;
}

absl::Status Transactions::Announce(std::string_view sql) {
  Notice(sql);
  if (!client_.pooled() || !littered_ || (noted_ && !new_names_)) return absl::OkStatus();
  const Order note = noted_ ? pool_settings_.NoteMore() : pool_settings_.NoteAll();
  noted_ = true;
  new_names_ = false;
  return client_.RunAll({&note, 1});
}

std::vector<Order> Transactions::Tidying() const {
  std::vector<Order> orders;
  if (!littered_) return orders;
  if (client_.pooled()) {
    orders = PoolSettings::Restoration();
  } else {
    for (const char* sql : {"RESET SESSION AUTHORIZATION", "RESET ROLE", "RESET ALL"}) {
      orders.push_back({RawRequest(sql)});
    }
  }
  for (const char* sql : {"CLOSE ALL", "DISCARD TEMP"}) orders.push_back({RawRequest(sql)});
  if (deallocated_) orders.push_back({RawRequest("DEALLOCATE ALL")});
  orders.push_back({client_.SettingsRequest()});
  return orders;
}

absl::Status Transactions::Tidy() {
  if (!littered_) return absl::OkStatus();
  WL_TRY(client_.RunAll(Tidying()));
  Tidied();
  return absl::OkStatus();
}

void Transactions::Tidied() {
  if (deallocated_) prepared_.clear();
  littered_ = deallocated_ = noted_ = false;
}

absl::Status Transactions::Recover() {
  const bool needed = on_citus_ && client_.settings().role == Role::kWarehouse;
  return needed ? RecoverShards(client_) : absl::OkStatus();
}

// After a COMMIT, an error must leave the outcome to the receipt.
absl::Status Transactions::RecoverOrClose() {
  absl::Status status = Recover();
  if (!status.ok()) client_.Close();
  return status;
}

}  // namespace windlass::database::postgres
