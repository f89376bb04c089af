#include "database/sqlite/receipts.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/secrets.h"
#include "database/receipt_row.h"
#include "database/sql_receipts.h"

namespace windlass::database::sqlite {
namespace {

class SqliteReceipts final : public SqlReceipts {
 public:
  SqliteReceipts(Connection& owner, Database& db)
      : SqlReceipts(owner, db.settings().plan,
                    {.integer = "INTEGER",
                     .flag = "INTEGER",
                     .time = "TEXT",
                     .name = "TEXT",
                     .text = "TEXT",
                     .table_options = "WITHOUT ROWID",
                     .duplicate_key = "SQLITE_CONSTRAINT_PRIMARYKEY"}),
        db_(db) {}
  ~SqliteReceipts() override {
    if (fence_file_ >= 0) close(fence_file_);
  }

  absl::StatusOr<std::string> Install(const std::string& new_id) override {
    absl::StatusOr<std::string> id = SqlReceipts::Install(new_id);
    return id.ok() ? id : AsBusy(id.status());
  }

  // A fence is a lock on one byte of a file beside the warehouse, which ends with its process.
  absl::Status Fence(const std::string& step) override {
    const Time deadline = SteadyTime() + db_.settings().lock_timeout;
    while (true) {
      WL_ASSIGN(const bool taken, LockFence(step, F_WRLCK));
      if (taken) return absl::OkStatus();
      WL_TRY(db_.watch().Check());
      if (SteadyTime() >= deadline)
        return Busy(fmt::format("another windlass is running `{}`", step));
      absl::SleepFor(absl::Microseconds(Watch::kInterval));
    }
  }

  absl::Status Unfence(const std::string& step) override {
    WL_TRY(LockFence(step, F_UNLCK).status());
    connection().Rollback();  // drops what the step has left in the connection
    return absl::OkStatus();
  }

 private:
  std::string Qualified(std::string_view table) const override {
    return fmt::format("main.{}", table);
  }

  absl::StatusOr<Rows> ReadCatalog() override {
    return connection().Query(
        "SELECT t.name, c.name FROM main.sqlite_master AS t, pragma_table_info(t.name, 'main') AS "
        "c "
        "WHERE t.type = 'table' AND t.name GLOB 'windlass_*'",
        {}, Connection::kAllRows);
  }

  absl::Status BeginReading(bool lock) override {
    const bool writer = db_.settings().role == Role::kWarehouse;
    return AsBusy(db_.Run(lock && writer ? "BEGIN IMMEDIATE" : "BEGIN"));
  }

  absl::StatusOr<std::int64_t> Change(const std::string& sql, const Bindings& values) override {
    WL_ASSIGN(sqlite3_stmt* const statement, db_.Cached(sql));
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); ++i) {
      const auto value = values.find(sqlite3_bind_parameter_name(statement, i) + 1);
      WL_CHECK(value != values.end());
      WL_TRY(db_.Bind(statement, i, value->second));
    }
    WL_TRY(db_.Step(statement).status());
    return std::int64_t{sqlite3_changes64(db_.handle())};
  }

  absl::Status AsBusy(const absl::Status& status) const {
    if (!DetailOf(status, Detail::kCode).starts_with("SQLITE_BUSY")) return status;
    return With(With(Busy(fmt::format("another process has been writing to the warehouse for {}",
                                      FormatDuration(db_.settings().lock_timeout))),
                     Detail::kCode, "SQLITE_BUSY"),
                Detail::kNext, DetailOf(status, Detail::kNext));
  }

  absl::StatusOr<bool> LockFence(const std::string& step, short type) {
    const std::string path = fmt::format("{}-fence", sqlite3_db_filename(db_.handle(), "main"));
    if (fence_file_ < 0) fence_file_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct flock range {};
    range.l_type = type;
    range.l_start = LockKey(db_.settings().plan, step);
    range.l_len = 1;
    if (fence_file_ >= 0 && fcntl(fence_file_, F_OFD_SETLK, &range) == 0) return true;
    if (errno == EAGAIN) return false;
    const std::string reason = std::generic_category().message(errno);
    return Failed(fmt::format("cannot lock {}: {}", Redact(path), reason));
  }

  Database& db_;
  int fence_file_ = -1;
};

}  // namespace

std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Database& db) {
  return std::make_unique<SqliteReceipts>(connection, db);
}

}  // namespace windlass::database::sqlite
