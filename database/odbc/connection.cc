#include "database/odbc/connection.h"

#include <algorithm>
#include <set>

#include "database/odbc/effects.h"
#include "database/odbc/link.h"
#include "database/odbc/receipts.h"
#include "database/odbc/tables.h"

namespace windlass::database::odbc {
namespace {

// A step's transaction is an XA one, committed in one phase: inside it the server refuses whatever
// would commit a plain transaction behind our back, in procedures too.
class OdbcConnection final : public Connection {
 public:
  explicit OdbcConnection(std::unique_ptr<Link> link)
      : link_(std::move(link)),
        tables_(link_->mysql_family() ? MakeMariaDbTables(*link_)
                                      : std::make_unique<SourceTables>(*link_)),
        receipts_(*this, *link_) {}

  const sql::Dialect& dialect() const override { return link_->dialect(); }
  bool alive() const override { return link_->alive(); }
  void SetWatch(const Watch& watch) override { link_->SetWatch(watch); }
  Tables& tables() override { return *tables_; }
  ReceiptStore& receipts() override { return receipts_; }
  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override { return OpenTransactions(); }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const sql::BoundSql bound, Admit(sql, bindings));
    absl::StatusOr<std::int64_t> rows = link_->Run(bound.sql, ValuesOf(bound));
    if (NativeCode(rows.status()) != 1399) return rows;
    return With(Reworded(rows.status(),
                         "the statement would commit the step's transaction, as all DDL does on "
                         "MariaDB and MySQL, and so part the step's data from its receipt"),
                Detail::kNext, "put it in a step of its own, with `transaction = false`");
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    WL_ASSIGN(const sql::BoundSql bound, Admit(sql, bindings));
    return link_->Query(bound.sql, ValuesOf(bound), max_rows);
  }

  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const sql::BoundSql bound,
              Bind(link_->dialect(), sql::Placeholders::kQuestionMarks, sql, bindings));
    absl::Status status;
    if (link_->mysql_family()) {
      // The driver's SQLPrepare keeps a statement without parameters from the server.
      WL_TRY(link_->Run("SET @windlass_check = ?", {bound.sql}).status());
      status = link_->Run("PREPARE windlass_check FROM @windlass_check").status();
    } else {
      status = tables_->Read(sql, bindings).status();
    }
    if (NativeCode(status) == 1295) return absl::OkStatus();  // of a kind that cannot be prepared
    const std::string code = DetailOf(status, Detail::kCode);
    if (code != "42S02" && code != "42S22" && NativeCode(status) != 1305) return status;
    return With(absl::NotFoundError(status.message()), Detail::kCode, code);
  }

  absl::Status Begin(Durability /*durability*/) override {
    atomic_tables_.clear();
    link_->TakeTemporary();
    WL_TRY(link_->watch().Check());
    if (absl::Status begun = Control("START"); !begun.ok()) {
      link_->Close();
      return begun;
    }
    in_transaction_ = true;
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    WL_TRY(RefuseStrayWrites());
    WL_TRY(Control("END"));
    absl::Status status = Control("COMMIT", " ONE PHASE");
    if (!status.ok()) link_->Close();  // only the receipt can tell whether it took effect
    Ended();
    return status;
  }

  void Rollback() override {
    if (in_transaction_) {
      Control("END").IgnoreError();  // a deadlock or a failed commit has ended it already
      if (!Control("ROLLBACK").ok()) link_->Close();
    }
    Ended();
  }

 private:
  // These are never cancelled, so that the transaction's state is known.
  absl::Status Control(const char* verb, const char* after = "") {
    const Watch watch = link_->watch();
    link_->SetWatch({});
    absl::Status status =
        link_->Run(fmt::format("XA {} 'windlass {}'{}", verb, link_->id(), after)).status();
    link_->SetWatch(watch);
    return status;
  }

  static absl::Status NotAtomic(const std::string& message) {
    return With(
        Failed(message), Detail::kNext,
        "run `ALTER TABLE … ENGINE = InnoDB` on it, or give the step `transaction = false`");
  }

  absl::StatusOr<sql::BoundSql> Admit(std::string_view sql, const Bindings& bindings) {
    WL_ASSIGN(sql::BoundSql bound,
              Bind(link_->dialect(), sql::Placeholders::kQuestionMarks, sql, bindings));
    const sql::StatementKind kind = dialect().KindOf(bound.sql);
    altered_ |= kind == sql::StatementKind::kSession || kind == sql::StatementKind::kTemporary;
    if (!in_transaction_) return bound;
    const std::string written = TableWrittenBy(bound.sql);
    if (written.empty() || written == OwnTable(*link_, "windlass_heads") ||
        !sql::ParseTableName(written).ok() || !atomic_tables_.insert(written).second)
      return bound;
    WL_ASSIGN(const std::optional<Table> table, tables_->Describe(written));
    if (!table || table->not_atomic.empty()) return bound;
    return NotAtomic(fmt::format("rows in {} could not commit together with the step's receipt: {}",
                                 table->sql, table->not_atomic));
  }

  // A trigger, a view or a procedure may have written to such a table. The server tells of it
  // only in a warning, when it rolls something back; a temporary table brings the same warning.
  absl::Status RefuseStrayWrites() {
    if (link_->TakeTemporary()) return link_->watch().Check();
    WL_TRY(link_->Run("SAVEPOINT windlass_probe").status());
    WL_TRY(link_->Run("ROLLBACK TO SAVEPOINT windlass_probe").status());
    WL_ASSIGN(const Rows warnings, link_->Query("SHOW WARNINGS"));
    if (std::ranges::none_of(warnings.values,
                             [](const auto& row) { return FormatScalar(row[1]) == "1196"; })) {
      return absl::OkStatus();
    }
    return NotAtomic(
        "the step wrote, through a trigger, a view or a procedure, to a table whose engine cannot "
        "roll back; those rows stay, though the rest is rolled back");
  }

  // A new connection is the one sure way to drop what a step has left in the old one.
  void Ended() {
    in_transaction_ = false;
    if (!altered_ || receipts_.fenced() || !link_->alive()) return;
    altered_ = false;
    link_->Reopen().IgnoreError();  // the outcome stands, and alive() tells of the failure
  }

  std::unique_ptr<Link> link_;
  std::unique_ptr<Tables> tables_;
  MySqlReceipts receipts_;
  std::set<std::string> atomic_tables_;  // that the open transaction has looked up
  bool in_transaction_ = false;
  bool altered_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(std::unique_ptr<Link> link, Link::Open(settings, watch));
  return std::make_unique<OdbcConnection>(std::move(link));
}

}  // namespace windlass::database::odbc
