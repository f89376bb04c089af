// The receipts of a SQL warehouse, written once over the Connection interface.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "database/connection.h"
#include "database/migrations.h"
#include "database/receipts.h"

namespace windlass::database {

// ReceiptStore::Transact, with one call to the connection for each part.
absl::Status TransactInTurn(Connection& connection, std::span<const ReceiptMove> moves,
                            Durability durability, std::span<const std::string_view> statements,
                            const Bindings& bindings, const ReceiptStore::StatementDone& done);

// Where databases spell the receipts' SQL differently.
struct ReceiptSpelling {
  // The type of each OwnColumn::Type.
  std::string integer;
  std::string flag;
  std::string time;
  std::string name;
  std::string text;

  std::string_view table_options;     // after the columns of CREATE TABLE
  bool time_has_zone = true;          // a time is written in UTC; with this, it ends in `Z`
  std::string_view read_time = "{}";  // the column `{}` as text that ParseTime reads, in UTC
  // Puts :plan, :journal, :event and :hash into the table `{}`, in place of the row with that key.
  // It must write even if nothing changes, so that its commit syncs.
  std::string_view replace_head = "REPLACE INTO {} VALUES (:plan, :journal, :event, :hash)";
  // Ends a SELECT that waits for uncommitted rows, where BeginReading does not wait for them.
  std::string_view locking_read;
  std::string_view duplicate_key;  // the Detail::kCode of an INSERT whose key exists

  const std::string& TypeName(OwnColumn::Type type) const;
};

// A driver derives from this, and adds what is special: its catalog, its locks, a faster path.
class SqlReceipts : public ReceiptStore {
 public:
  absl::StatusOr<std::string> Install(const std::string& new_id) override;
  absl::StatusOr<Receipts> Read(bool lock) override;
  absl::Status Begin(std::span<const ReceiptMove> moves, Durability durability) override;
  absl::Status Annotate(const std::string& step, const Receipt& receipt) override;
  absl::Status Transact(std::span<const ReceiptMove> moves, Durability durability,
                        std::span<const std::string_view> statements, const Bindings& bindings,
                        const StatementDone& done) override;
  absl::StatusOr<std::int64_t> TokenOf(const std::string& step) override;
  absl::Status Flush(const ChainHead& head) override;

 protected:
  using Work = std::function<absl::Status()>;
  // Writes the placeholder of a value of MoveValues.
  using Placeholder = std::function<std::string(const OwnColumn& value)>;

  // `connection` owns this.
  SqlReceipts(Connection& connection, std::string plan, ReceiptSpelling spelling)
      : connection_(connection), plan_(std::move(plan)), spelling_(std::move(spelling)) {}

  // A row of table and column for each column of the `windlass_*` tables.
  virtual absl::StatusOr<Rows> ReadCatalog() = 0;

  // Prepares for Read's queries, which end with a Rollback. `lock` is as Read describes it.
  virtual absl::Status BeginReading(bool lock) = 0;

  // Does `work`, which may run DDL, while no other process does so, and makes it durable. The
  // default is one transaction, which suits a database with one writer at a time.
  virtual absl::Status Exclusively(const Work& work);

  // Runs a statement that changes windlass's own rows, and returns their number. There are only a
  // few such statements, and every step runs one, so a driver may keep them prepared.
  virtual absl::StatusOr<std::int64_t> Change(const std::string& sql, const Bindings& values);

  // The statement of a move. It changes one row if the receipt was as expected. A move from none to
  // none is a SELECT instead, which must find nothing. `guard`, if any, is a further condition.
  std::string MoveSql(const ReceiptMove& move, const Placeholder& placeholder,
                      std::string_view guard = "") const;
  Bindings MoveValues(const ReceiptMove& move) const;

  // Numbers the four shapes of MoveSql.
  static size_t ShapeOf(const ReceiptMove& move) {
    return (move.from_counter != 0 ? 2 : 0) + (move.to.exists() ? 1 : 0);
  }

  Connection& connection() const { return connection_; }
  const ReceiptSpelling& spelling() const { return spelling_; }

 private:
  // What the warehouse holds of windlass's own.
  struct Found {
    std::map<std::string, std::set<std::string, std::less<>>, std::less<>> columns;  // by table
    std::string id;
    std::int64_t version = 1;

    bool Has(std::string_view table, std::string_view column) const;
    bool Installed() const;
    bool Migrated() const;
  };

  // Refuses a version that is newer than this build.
  absl::StatusOr<Found> Survey();
  absl::StatusOr<std::string> Migrate(const std::string& new_id);
  absl::Status Apply(const Migration& migration, Found& found);
  absl::Status ReadRows(const Found& found, bool lock, Receipts& receipts);
  absl::Status Move(const ReceiptMove& move);
  absl::StatusOr<Rows> Select(const std::string& sql, const Bindings& values = {});
  std::string Quoted(std::string_view column) const;

  Connection& connection_;
  std::string plan_;
  ReceiptSpelling spelling_;
  std::map<size_t, std::string> move_sql_;  // by shape
};

}  // namespace windlass::database
