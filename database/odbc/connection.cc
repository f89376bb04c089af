#include "database/odbc/connection.h"

#include "database/errors.h"
#include "database/mysql/connection.h"
#include "database/odbc/link.h"
#include "database/odbc/tables.h"

namespace windlass::database::odbc {
namespace {

// A database of which nothing is known but what ODBC tells. Link lets it be only a source.
class OdbcSource final : public Connection {
 public:
  explicit OdbcSource(std::unique_ptr<Link> link) : link_(std::move(link)), tables_(*link_) {}

  const sql::Dialect& dialect() const override { return link_->dialect(); }
  bool alive() const override { return link_->alive(); }
  void SetWatch(const Watch& watch) override { link_->SetWatch(watch); }
  Tables& tables() override { return tables_; }
  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override { return OpenTransactions(); }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const sql::BoundSql bound, Bound(sql, bindings));
    return link_->Run(bound.sql, mysql::ValuesOf(bound));
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    WL_ASSIGN(const sql::BoundSql bound, Bound(sql, bindings));
    return link_->Query(bound.sql, mysql::ValuesOf(bound), max_rows);
  }

  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    absl::Status status = tables_.Read(sql, bindings).status();
    const std::string code = DetailOf(status, Detail::kCode);
    return code == "42S02" || code == "42S22" ? AsNotFound(status) : status;
  }

  absl::Status Begin(Durability /*durability*/) override { return OnlyASource(); }
  absl::Status Commit() override { return OnlyASource(); }
  void Rollback() override {
    if (link_->in_snapshot() && !link_->RunToEnd("ROLLBACK").ok()) link_->Spoil();
  }
  ReceiptStore& receipts() override { CheckFailed("a source has no receipts", __FILE__, __LINE__); }

 private:
  absl::StatusOr<sql::BoundSql> Bound(std::string_view sql, const Bindings& bindings) const {
    return sql::Bind(dialect(), sql::Placeholders::kQuestionMarks, sql, bindings);
  }

  std::unique_ptr<Link> link_;
  SourceTables tables_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  auto link = std::make_unique<Link>(settings, watch);
  WL_TRY(link->Reopen());
  if (link->mysql_family()) return mysql::MakeConnection(std::move(link));
  return std::make_unique<OdbcSource>(std::move(link));
}

}  // namespace windlass::database::odbc
