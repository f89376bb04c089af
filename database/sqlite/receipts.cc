#include "database/sqlite/receipts.h"

#include "database/fence_file.h"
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
        db_(db),
        fences_(db.settings(), sqlite3_db_filename(db.handle(), "main")) {}

  absl::StatusOr<std::string> Install(const std::string& new_id) override {
    absl::StatusOr<std::string> id = SqlReceipts::Install(new_id);
    return id.ok() ? id : AsBusy(id.status());
  }

  absl::Status Fence(const std::string& step) override { return fences_.Take(step, db_.watch()); }

  absl::Status Unfence(const std::string& step) override {
    WL_TRY(fences_.Release(step));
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
        "c WHERE t.type = 'table' AND t.name GLOB 'windlass_*'",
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

  Database& db_;
  FenceFile fences_;
};

}  // namespace

std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Database& db) {
  return std::make_unique<SqliteReceipts>(connection, db);
}

}  // namespace windlass::database::sqlite
