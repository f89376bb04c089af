#include "database/sqlite/connection.h"

#include <absl/strings/match.h>
#include <absl/time/clock.h>

#include "base/secrets.h"
#include "database/errors.h"
#include "database/sqlite/database.h"
#include "database/sqlite/receipts.h"
#include "database/sqlite/tables.h"
#include "database/sqlite/witness.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::sqlite {
namespace {

// Whether the statement may leave something in the connection that a later step would meet.
bool AltersSession(std::string_view sql) {
  sql::Scanner scanner(sql::Sqlite(), sql);
  const sql::Token first = scanner.Next();
  if (!first.Is("create")) return first.IsAny({"attach", "pragma"});
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.IsAny({"temp", "temporary", "\"temp\""})) return true;
  }
  return false;
}

class SqliteConnection final : public Connection {
 public:
  explicit SqliteConnection(std::unique_ptr<Database> db)
      : db_(std::move(db)), tables_(MakeTables(*db_)), receipts_(MakeReceipts(*this, *db_)) {}

  // A new file gets a write-ahead log, so that readers never wait and commits can be grouped.
  absl::Status ChooseJournalMode() {
    WL_ASSIGN(const Scalar pages, Ask("PRAGMA page_count"));
    const bool fresh = pages == Scalar(std::int64_t{0});
    const Time deadline = SteadyTime() + db_->settings().lock_timeout;
    const char* sql = fresh ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode";
    absl::StatusOr<Scalar> mode = Ask(sql);
    // Of two processes that switch at once, SQLite refuses one without waiting.
    while (DetailOf(mode.status(), Detail::kCode).starts_with("SQLITE_BUSY") &&
           SteadyTime() < deadline) {
      absl::SleepFor(absl::Milliseconds(5));
      mode = Ask(sql);
    }
    WL_TRY(mode.status());
    write_ahead_ = FormatScalar(*mode) == "wal";
    durability_.reset();
    return SetDurability(Durability::kNow);
  }

  const sql::Dialect& dialect() const override { return sql::Sqlite(); }
  bool alive() const override { return alive_; }
  void SetWatch(const Watch& watch) override { db_->SetWatch(watch); }
  Tables& tables() override { return *tables_; }
  Witness* witness() override { return witness_.get(); }
  ReceiptStore& receipts() override { return *receipts_; }
  absl::StatusOr<OpenTransactions> ReadOpenTransactions() override { return OpenTransactions(); }

  absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) override {
    WL_ASSIGN(const Prepared statement, Start(sql, bindings));
    const std::int64_t changes_before = sqlite3_total_changes64(db_->handle());
    std::int64_t rows = 0;
    while (true) {
      WL_ASSIGN(const bool more, db_->Step(statement.get()));
      if (!more) break;
      ++rows;
    }
    if (sqlite3_total_changes64(db_->handle()) == changes_before) return rows;
    return std::int64_t{sqlite3_changes64(db_->handle())};
  }

  absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                             size_t max_rows) override {
    WL_ASSIGN(const Prepared statement, Start(sql, bindings));
    Rows rows;
    const int width = sqlite3_column_count(statement.get());
    for (int i = 0; i < width; ++i)
      rows.columns.emplace_back(sqlite3_column_name(statement.get(), i));
    while (rows.values.size() < max_rows) {
      WL_ASSIGN(const bool more, db_->Step(statement.get()));
      if (!more) break;
      std::vector<Scalar>& row = rows.values.emplace_back();
      for (int i = 0; i < width; ++i) row.push_back(ColumnValue(statement.get(), i));
    }
    return rows;
  }

  absl::Status Validate(std::string_view sql, const Bindings& bindings) override {
    // Some pragmas take effect when they are compiled.
    if (sql::Scanner(sql::Sqlite(), sql).Next().Is("pragma")) return absl::OkStatus();
    absl::Status status = db_->Prepare(sql, bindings).status();
    const absl::string_view words = status.message();
    const bool missing = absl::StartsWith(words, "no such ") ||
                         absl::StartsWith(words, "unknown database") ||
                         absl::StrContains(words, " has no column named ");
    return missing ? AsNotFound(status) : status;
  }

  absl::Status Begin(Durability durability) override {
    WL_TRY(db_->watch().Check());
    WL_TRY(Tidy());
    WL_TRY(SetDurability(write_ahead_ ? durability : Durability::kNow));
    WL_TRY(Control("BEGIN IMMEDIATE"));
    db_->RequireTransaction(true);
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    WL_TRY(RefuseAttachedWrites());
    if (absl::Status status = Control("COMMIT"); !status.ok()) {
      // A COMMIT that failed and left no transaction may yet have reached the disk.
      if (status.code() == absl::StatusCode::kUnknown && !db_->in_transaction()) alive_ = false;
      return status;
    }
    Ended();
    return absl::OkStatus();
  }

  void Rollback() override {
    const Watch watch = db_->watch();
    db_->SetWatch({});
    if (db_->in_transaction() && !Control("ROLLBACK").ok()) {
      alive_ = false;
      db_->Reopen().IgnoreError();  // closing rolls back; the new handle is never used
    }
    Ended();
    db_->SetWatch(watch);
  }

 private:
  absl::StatusOr<Prepared> Start(std::string_view sql, const Bindings& bindings) {
    WL_TRY(db_->watch().Check());
    altered_ = altered_ || AltersSession(sql);
    return db_->Prepare(sql, bindings);
  }

  absl::Status Control(const std::string& sql) {
    WL_ASSIGN(sqlite3_stmt* const statement, db_->Cached(sql));
    return db_->Step(statement).status();
  }

  absl::StatusOr<Scalar> Ask(std::string_view sql) {
    WL_ASSIGN(const Prepared statement, db_->Prepare(sql));
    WL_TRY(db_->Step(statement.get()).status());
    Scalar value = ColumnValue(statement.get(), 0);
    WL_TRY(db_->Step(statement.get()).status());
    return value;
  }

  // With a write-ahead log, NORMAL can lose the last commits but never tears one. EXTRA is FULL,
  // and also syncs the removal of a rollback journal, which is what commits.
  absl::Status SetDurability(Durability durability) {
    if (durability_ == durability) return absl::OkStatus();
    WL_TRY(db_->Run(durability == Durability::kNow ? "PRAGMA synchronous = EXTRA"
                                                   : "PRAGMA synchronous = NORMAL"));
    durability_ = durability;
    return absl::OkStatus();
  }

  absl::Status RefuseAttachedWrites() const {
    sqlite3* handle = db_->handle();
    // 0 is `main`, and 1 is `temp`.
    for (int i = 2; const char* name = sqlite3_db_name(handle, i); ++i) {
      if (sqlite3_txn_state(handle, name) != SQLITE_TXN_WRITE) continue;
      if (std::string_view(sqlite3_db_filename(handle, name)).empty()) continue;
      return With(Failed(fmt::format("the step wrote to the attached database `{}`, which a crash "
                                     "could commit without the step's receipt",
                                     Redact(name))),
                  Detail::kNext, "write to the warehouse only, or say `transaction = false`");
    }
    return absl::OkStatus();
  }

  void Ended() {
    db_->RequireTransaction(false);
    if (alive_) Tidy().IgnoreError();  // the outcome stands, and alive() tells of the failure
  }

  absl::Status Tidy() {
    if (!altered_) return absl::OkStatus();
    altered_ = false;
    absl::Status status = db_->Reopen();
    if (status.ok() && db_->settings().role == Role::kWarehouse) status = ChooseJournalMode();
    alive_ = alive_ && status.ok();
    return status;
  }

  std::unique_ptr<Database> db_;
  std::unique_ptr<Tables> tables_;
  std::unique_ptr<Witness> witness_ = MakeWitness(*this, *db_);
  std::unique_ptr<ReceiptStore> receipts_;
  bool alive_ = true;
  bool altered_ = false;
  bool write_ahead_ = false;
  std::optional<Durability> durability_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(std::unique_ptr<Database> db, Database::Open(settings, watch));
  auto connection = std::make_unique<SqliteConnection>(std::move(db));
  if (settings.role == Role::kWarehouse) WL_TRY(connection->ChooseJournalMode());
  return connection;
}

void TuneLibrary() {
  // Its count of bytes takes a lock for every allocation.
  WL_CHECK(sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) == SQLITE_OK);
}

}  // namespace windlass::database::sqlite
