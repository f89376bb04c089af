#include "database/duckdb/receipts.h"

#include <absl/strings/match.h>

#include "database/fence_file.h"
#include "database/sql_receipts.h"

namespace windlass::database::duckdb {
namespace {

class DuckDbReceipts final : public SqlReceipts {
 public:
  DuckDbReceipts(Connection& owner, Session& session)
      : SqlReceipts(
            owner, session.settings().plan,
            {.integer = "BIGINT",
             .flag = "INTEGER",
             .time = "TIMESTAMPTZ",
             .name = "VARCHAR",
             .text = "VARCHAR",
             .replace_head = "INSERT OR REPLACE INTO {} VALUES (:plan, :journal, :event, :hash)",
             .duplicate_key = "DUCKDB_CONSTRAINT"}),
        session_(session),
        fences_(session.settings(), PathOf(session.settings())) {}

  absl::Status Fence(const std::string& step) override {
    return fences_.Take(step, session_.watch());
  }

  absl::Status Unfence(const std::string& step) override {
    WL_TRY(fences_.Release(step));
    session_.Rollback();  // drops what the step has left in the session
    return absl::OkStatus();
  }

 private:
  std::string Qualified(std::string_view table) const override {
    // A schema with the file's own name would be ambiguous.
    if (absl::EqualsIgnoreCase(session_.schema(), session_.catalog())) return std::string(table);
    return fmt::format(R"("{}".{})", session_.schema(), table);
  }

  absl::StatusOr<Rows> ReadCatalog() override {
    return session_.Query(
        "SELECT table_name, column_name FROM duckdb_columns() WHERE table_name GLOB 'windlass_*' "
        "AND database_name = current_database() AND schema_name = current_schema()");
  }

  // No other process has the file, and a warehouse's transaction waits for those of this one.
  absl::Status BeginReading(bool /*lock*/) override { return session_.Begin(); }

  Session& session_;
  FenceFile fences_;
};

}  // namespace

std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Session& session) {
  return std::make_unique<DuckDbReceipts>(connection, session);
}

}  // namespace windlass::database::duckdb
