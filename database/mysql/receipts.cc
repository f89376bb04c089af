#include "database/mysql/receipts.h"

#include <algorithm>

#include "database/receipt_row.h"
#include "sql/names.h"

namespace windlass::database::mysql {

std::string OwnTable(const Transport& transport, std::string_view name) {
  return fmt::format("{}.{}", sql::QuoteWith('`', transport.server().database), name);
}

std::string ExactText(const Transport& transport, bool in_key) {
  return fmt::format("{} COLLATE {}", in_key ? "varchar(255)" : "longtext",
                     transport.server().mariadb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin");
}

MySqlReceipts::MySqlReceipts(Connection& owner, Transport& transport)
    : SqlReceipts(owner, transport.settings().plan,
                  {.integer = "bigint",
                   .flag = "bigint",
                   .time = "datetime(6)",
                   .name = ExactText(transport, true),
                   .text = ExactText(transport, false),
                   .table_options = "ENGINE = InnoDB",
                   .time_has_zone = false,
                   // InnoDB makes it wait for rows that are not yet committed, new ones too.
                   .locking_read = "LOCK IN SHARE MODE",
                   .duplicate_key = "23000"}),
      transport_(transport) {}

absl::StatusOr<std::string> MySqlReceipts::Install(const std::string& new_id) {
  absl::StatusOr<std::string> id = SqlReceipts::Install(new_id);
  return id.ok() ? id : AsBusy(id.status());
}

absl::StatusOr<Receipts> MySqlReceipts::Read(bool lock) {
  absl::StatusOr<Receipts> receipts = SqlReceipts::Read(lock);
  return receipts.ok() ? receipts : AsBusy(receipts.status());
}

absl::Status MySqlReceipts::Begin(std::span<const ReceiptMove> moves, Durability durability) {
  return AsBusy(SqlReceipts::Begin(moves, durability));
}

absl::Status MySqlReceipts::Fence(const std::string& step) {
  WL_ASSIGN(fenced_, Lock(LockName(transport_.settings().plan, step)));
  return fenced_ ? absl::OkStatus() : Busy(fmt::format("another windlass is running `{}`", step));
}

absl::Status MySqlReceipts::Unfence(const std::string& step) {
  fenced_ = false;
  absl::Status status = Unlock(LockName(transport_.settings().plan, step));
  connection().Rollback();  // drops what the step has left in the connection
  return status;
}

std::string MySqlReceipts::Qualified(std::string_view table) const {
  return OwnTable(transport_, table);
}

absl::StatusOr<Rows> MySqlReceipts::ReadCatalog() {
  return transport_.Query(
      "SELECT table_name, column_name FROM information_schema.columns "
      "WHERE table_schema = ? AND table_name LIKE 'windlass|_%' ESCAPE '|'",
      {transport_.server().database});
}

absl::Status MySqlReceipts::BeginReading(bool /*lock*/) { return absl::OkStatus(); }

// Each statement commits by itself. A killed client's lock lasts until its statement has ended.
absl::Status MySqlReceipts::Exclusively(const Work& work) {
  const std::string name = LockName("", "");
  WL_ASSIGN(const bool taken, Lock(name));
  if (!taken) return Busy("another windlass is migrating the `windlass_*` tables");
  absl::Status status = transport_
                            .Run(fmt::format("CREATE TABLE IF NOT EXISTS {} (digest char(64) "
                                             "PRIMARY KEY) ENGINE = InnoDB",
                                             Qualified("windlass_definitions")))
                            .status();
  if (status.ok()) status = work();
  status.Update(Unlock(name));
  return status;
}

absl::StatusOr<std::int64_t> MySqlReceipts::Change(const std::string& sql, const Bindings& values) {
  WL_ASSIGN(const sql::BoundSql bound, Bind(sql, values));
  return transport_.Run(bound.sql, ValuesOf(bound));
}

// Locks belong to the server, not to one of its databases.
std::string MySqlReceipts::LockName(const std::string& plan, const std::string& step) const {
  return fmt::format("windlass {}", LockKey(transport_.server().database + "\n" + plan, step));
}

absl::StatusOr<bool> MySqlReceipts::Lock(const std::string& name) {
  const Duration seconds = std::max<Duration>(transport_.settings().lock_timeout / kSecond, 1);
  WL_ASSIGN(const Rows taken, transport_.Query("SELECT get_lock(?, ?)", {name, seconds}));
  return FormatScalar(taken.values.at(0).at(0)) == "1";
}

absl::Status MySqlReceipts::Unlock(const std::string& name) {
  absl::Status status = transport_.Query("SELECT release_lock(?)", {name}).status();
  if (!status.ok()) transport_.Close();  // which ends the lock too
  return status;
}

absl::Status MySqlReceipts::AsBusy(const absl::Status& status) const {
  if (NumberOf(status) != 1205) return status;
  return With(Busy(fmt::format("another connection has held the plan's receipts for {}",
                               FormatDuration(transport_.settings().lock_timeout))),
              Detail::kCode, "HYT00");
}

}  // namespace windlass::database::mysql
