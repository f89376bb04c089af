// The one interface to every database, as a warehouse or as a source.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/status.h"
#include "base/watch.h"
#include "database/receipts.h"
#include "sql/statement.h"

namespace windlass::database {

class Tables;   // database/tables.h
class Witness;  // database/witness.h

enum class Role : std::uint8_t {
  kWarehouse,  // a SQLite file is made if it is missing
  kSource,     // read-only, and must exist
  kInspector,  // the warehouse, for commands that change nothing; a missing file reads as empty
};

struct Settings {
  std::string name;  // for messages: "warehouse", or the source's name
  std::string url;
  Role role = Role::kWarehouse;
  std::string plan;  // whose receipts this connection reads and moves
  // If set, the only place where the receipts and names without a schema are made and found. It is
  // a plain word in lower case. Install makes it if it is missing; until then it reads as empty.
  std::string schema;
  std::string timezone = "UTC";
  std::string time_format = "sql";
  Duration connect_timeout = 10 * kSecond;
  Duration network_timeout = 60 * kSecond;
  Duration lock_timeout = 30 * kSecond;
  bool accept_row_security = false;  // go on where row-level security hides rows
};

// A small result. Values are NULL, bool, std::int64_t, double, or else the database's text.
struct Rows {
  std::vector<std::string> columns;
  std::vector<std::vector<Scalar>> values;
};

// Other clients' transactions, which may yet commit rows with earlier times.
struct OpenTransactions {
  std::optional<Time> oldest_start;
  std::string oldest;                 // names its process, role and application
  std::vector<std::string> warnings;  // what cannot be seen from here, and what to do
};

// Used by one thread at a time. SQL is one statement, whose :names are bound from `bindings`.
//
// An error's message is the database's own words, redacted, with Detail::kCode and, where known,
// Detail::kOffset. Its status code is kUnavailable for a lost or refused connection, that of
// Watch::Check when the watch cancelled the statement, kAborted for a receipt that was not as
// expected, Busy for receipts or a fence held past `lock_timeout`, and else that of Failed.
class Connection {
 public:
  static constexpr size_t kAllRows = SIZE_MAX;

  // Closing rolls back an open transaction.
  virtual ~Connection() = default;

  virtual const sql::Dialect& dialect() const = 0;

  // False once the connection is lost, or whenever it cannot tell whether a COMMIT took effect.
  // After an error that leaves it alive, and a Rollback, nothing of the transaction remains.
  virtual bool alive() const = 0;

  // Applies to every later call but Rollback.
  virtual void SetWatch(const Watch& watch) = 0;

  // Returns the number of rows changed or returned. Outside a transaction it commits on its own.
  virtual absl::StatusOr<std::int64_t> Execute(std::string_view sql, const Bindings& bindings) = 0;

  virtual absl::StatusOr<Rows> Query(std::string_view sql, const Bindings& bindings,
                                     size_t max_rows) = 0;

  // Has the database parse and resolve the statement without running it. kNotFound when it names
  // a table, column or function that does not exist, which an earlier step may yet make.
  virtual absl::Status Validate(std::string_view sql, const Bindings& bindings) = 0;

  // Tables' columns, and rows in bulk. It lives as long as the connection.
  virtual Tables& tables() = 0;

  // Empty for a database whose commits cannot come late, or that cannot tell.
  virtual absl::StatusOr<OpenTransactions> ReadOpenTransactions() = 0;

  // kLater counts as kNow wherever a lost commit could go unnoticed or tear (behind a pooler, on
  // Citus). A step's transaction is opened by receipts().Begin instead.
  virtual absl::Status Begin(Durability durability) = 0;

  virtual absl::Status Commit() = 0;

  // Does nothing outside a transaction. A connection that cannot roll back closes instead.
  virtual void Rollback() = 0;

  // Outside a transaction: lets other programs open a database that only one can have open. The
  // next call waits for them.
  virtual void LetGo() {}

  // The plan's receipts, if this is the warehouse. It lives as long as the connection.
  virtual ReceiptStore& receipts() = 0;

  // Tells what a transaction has read and written; null where the database cannot.
  virtual Witness* witness() { return nullptr; }
};

// Opens a connection of the URL's kind, and registers the URL's password as a secret.
absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch);

// Changes settings of the whole process, before any use of the drivers' libraries. A program that
// embeds windlass keeps its own.
void TuneLibraries();

}  // namespace windlass::database
