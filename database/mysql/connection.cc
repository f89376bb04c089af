#include "database/mysql/connection.h"

#include <set>

#include "database/errors.h"
#include "database/mysql/activity.h"
#include "database/mysql/receipts.h"
#include "database/mysql/session_settings.h"
#include "database/mysql/tables.h"
#include "database/mysql/witness.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::mysql {
namespace {

// The first table that an INSERT, REPLACE, UPDATE or DELETE names, as written; else empty.
std::string TableWrittenBy(std::string_view sql) {
  sql::Scanner scanner(sql::MySql(), sql);
  if (!scanner.Next().IsAny({"insert", "replace", "update", "delete"})) return "";
  sql::Token name = scanner.Next();
  while (
      name.IsAny({"delayed", "from", "high_priority", "ignore", "into", "low_priority", "quick"})) {
    name = scanner.Next();
  }
  if (name.kind != sql::Token::Kind::kWord && name.kind != sql::Token::Kind::kQuoted) return "";
  std::string table(name.text);
  if (scanner.Next().Is(".")) table.append(".").append(scanner.Next().text);
  return table;
}

// A step's transaction is an XA one, committed in one phase: inside it the server refuses whatever
// would commit a plain transaction behind our back, in procedures too.
class MySqlConnection final : public Connection {
 public:
  explicit MySqlConnection(std::unique_ptr<Transport> transport)
      : transport_(std::move(transport)), tables_(*transport_), receipts_(*this, *transport_) {}

  const sql::Dialect& dialect() const override { return sql::MySql(); }
  bool alive() const override { return transport_->alive(); }
  void SetWatch(const Watch& watch) override { transport_->SetWatch(watch); }
  Tables& tables() override { return tables_; }
  ReceiptStore& receipts() override { return receipts_; }
  Witness* witness() override { return witness_.get(); }
  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override {
    return FindOpenTransactions(*transport_);
  }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const sql::BoundSql bound, Admit(sql, bindings));
    absl::StatusOr<std::int64_t> rows = transport_->Run(bound.sql, ValuesOf(bound));
    if (NumberOf(rows.status()) != 1399) return rows;
    return With(Reworded(rows.status(),
                         "the statement would commit the step's transaction, as all DDL does on "
                         "MariaDB and MySQL, and so part the step's data from its receipt"),
                Detail::kNext, "put it in a step of its own, with `transaction = false`");
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    WL_ASSIGN(const sql::BoundSql bound, Admit(sql, bindings));
    return transport_->Query(bound.sql, ValuesOf(bound), max_rows);
  }

  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const sql::BoundSql bound, Bind(sql, bindings));
    WL_TRY(RefuseZonedColumns(*transport_, sql));
    // An ODBC driver's own way to prepare keeps a statement without parameters from the server.
    WL_TRY(transport_->Run("SET @windlass_check = ?", {bound.sql}).status());
    absl::Status status = transport_->Run("PREPARE windlass_check FROM @windlass_check").status();
    if (NumberOf(status) == 1295) return absl::OkStatus();  // of a kind that cannot be prepared
    const std::string code = DetailOf(status, Detail::kCode);
    // 3D000: the warehouse's `schema` is not made yet.
    const bool missing =
        code == "42S02" || code == "42S22" || code == "3D000" || NumberOf(status) == 1305;
    return missing ? AsNotFound(status) : status;
  }

  absl::Status Begin(Durability /*durability*/) override {
    atomic_tables_.clear();
    transport_->TakeTemporary();
    WL_TRY(transport_->watch().Check());
    if (absl::Status begun = Control("START"); !begun.ok()) {
      transport_->Close();
      return begun;
    }
    in_transaction_ = true;
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    WL_TRY(RefuseStrayWrites());
    WL_TRY(Control("END"));
    absl::Status status = Control("COMMIT", " ONE PHASE");
    if (!status.ok()) transport_->Close();  // only the receipt can tell whether it took effect
    Ended();
    return status;
  }

  void Rollback() override {
    if (in_transaction_) {
      Control("END").IgnoreError();  // a deadlock or a failed commit has ended it already
      if (!Control("ROLLBACK").ok()) transport_->Close();
    } else if (transport_->in_snapshot() && !transport_->RunToEnd("ROLLBACK").ok()) {
      transport_->Close();
    }
    Ended();
  }

 private:
  // These are never cancelled, so that the transaction's state is known.
  absl::Status Control(const char* verb, const char* after = "") {
    return transport_->RunToEnd(
        fmt::format("XA {} 'windlass {}'{}", verb, transport_->server().id, after));
  }

  static absl::Status NotAtomic(const std::string& message) {
    return With(
        Failed(message), Detail::kNext,
        "run `ALTER TABLE … ENGINE = InnoDB` on it, or give the step `transaction = false`");
  }

  absl::StatusOr<sql::BoundSql> Admit(std::string_view sql, const Bindings& bindings) {
    WL_ASSIGN(sql::BoundSql bound, Bind(sql, bindings));
    const sql::StatementKind kind = dialect().KindOf(bound.sql);
    // A procedure, a block or dynamic SQL may set the time zone, or leave a temporary table.
    altered_ |= kind == sql::StatementKind::kSession || kind == sql::StatementKind::kTemporary ||
                sql::Scanner(dialect(), sql).Next().IsAny({"call", "begin", "execute"});
    if (kind == sql::StatementKind::kPlain) WL_TRY(RefuseZonedColumns(*transport_, sql));
    if (!in_transaction_) return bound;
    const std::string written = TableWrittenBy(bound.sql);
    if (written.empty() || written == OwnTable(*transport_, "windlass_heads") ||
        !sql::ParseTableName(written).ok() || !atomic_tables_.insert(written).second)
      return bound;
    WL_ASSIGN(const std::optional<Table> table, tables_.Find(written));
    if (!table || table->not_atomic.empty()) return bound;
    return NotAtomic(fmt::format("rows in {} could not commit together with the step's receipt: {}",
                                 table->sql, table->not_atomic));
  }

  // A trigger, a view or a procedure may have written to such a table. The server tells of it
  // only in a warning, when it rolls something back; a temporary table brings the same warning.
  absl::Status RefuseStrayWrites() {
    if (transport_->TakeTemporary()) return transport_->watch().Check();
    WL_TRY(transport_->Run("SAVEPOINT windlass_probe").status());
    WL_TRY(transport_->Run("ROLLBACK TO SAVEPOINT windlass_probe").status());
    // MariaDB's ODBC driver cannot read the result of SHOW WARNINGS from MySQL.
    WL_TRY(transport_->Run("GET DIAGNOSTICS CONDITION 1 @windlass_warning = MYSQL_ERRNO").status());
    WL_ASSIGN(const Rows warned, transport_->Query("SELECT @windlass_warning = 1196"));
    if (FormatScalar(warned.values.at(0).at(0)) != "1") return absl::OkStatus();
    altered_ = true;  // the variable keeps its value where there is no warning
    return NotAtomic(
        "the step wrote, through a trigger, a view or a procedure, to a table whose engine cannot "
        "roll back; those rows stay, though the rest is rolled back");
  }

  // A new connection is the one sure way to drop what a step has left in the old one.
  void Ended() {
    in_transaction_ = false;
    if (!altered_ || receipts_.fenced() || !transport_->alive()) return;
    altered_ = false;
    transport_->Reopen().IgnoreError();  // the outcome stands, and alive() tells of the failure
  }

  std::unique_ptr<Transport> transport_;
  MySqlTables tables_;
  MySqlReceipts receipts_;
  std::unique_ptr<Witness> witness_ = MakeWitness(*this);
  std::set<std::string> atomic_tables_;  // that the open transaction has looked up
  bool in_transaction_ = false;
  bool altered_ = false;
};

}  // namespace

std::unique_ptr<Connection> MakeConnection(std::unique_ptr<Transport> transport) {
  return std::make_unique<MySqlConnection>(std::move(transport));
}

}  // namespace windlass::database::mysql
