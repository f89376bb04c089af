#include "database/duckdb/connection.h"

#include <absl/strings/match.h>

#include "database/duckdb/receipts.h"
#include "database/duckdb/session.h"
#include "database/duckdb/tables.h"
#include "database/duckdb/witness.h"
#include "database/errors.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::duckdb {
namespace {

class DuckDbConnection final : public Connection {
 public:
  DuckDbConnection(const Settings& settings, const Watch& watch) : session_(settings, watch) {}

  absl::Status Open() { return session_.Open(); }

  const sql::Dialect& dialect() const override { return sql::DuckDb(); }
  bool alive() const override { return session_.alive(); }
  void SetWatch(const Watch& watch) override { session_.SetWatch(watch); }
  Tables& tables() override { return *tables_; }
  Witness* witness() override { return witness_.get(); }
  ReceiptStore& receipts() override { return *receipts_; }
  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override { return OpenTransactions(); }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    return session_.Execute(sql, bindings);
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    return session_.Query(sql, bindings, max_rows);
  }

  // Past the parser, whatever is wrong may be for want of a table, a column or a file.
  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    absl::Status status = session_.Prepare(sql, bindings).status();
    const std::string code = DetailOf(status, Detail::kCode);
    const auto says = [&status](const char* words) {
      return absl::StrContains(status.message(), words);
    };
    const bool missing = code == "DUCKDB_CATALOG" || says("No files found") ||
                         says("SELECT list is empty") ||
                         (code == "DUCKDB_BINDER" && (says("not found") || says("does not ")));
    return missing ? AsNotFound(status) : status;
  }

  // Every commit is synced.
  absl::Status Begin(Durability /*durability*/) override { return session_.Begin(); }
  absl::Status Commit() override { return session_.Commit(); }
  void Rollback() override { session_.Rollback(); }
  void LetGo() override { session_.Close(); }

 private:
  Session session_;
  std::unique_ptr<Tables> tables_ = MakeTables(*this, session_);
  std::unique_ptr<Witness> witness_ = MakeWitness(session_);
  std::unique_ptr<ReceiptStore> receipts_ = MakeReceipts(*this, session_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  auto connection = std::make_unique<DuckDbConnection>(settings, watch);
  WL_TRY(connection->Open());
  return connection;
}

}  // namespace windlass::database::duckdb
