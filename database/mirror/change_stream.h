// A database's own log of changed rows, such as PostgreSQL's logical decoding.
//
// A position is opaque text. It stands for one state of the source, between two transactions.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/mirror/source.h"
#include "database/mirror/standing.h"

namespace windlass::database {

// A table that is to be followed.
struct Followed {
  const SourceTable* source = nullptr;
  const Table* table = nullptr;
  std::vector<Column> columns;  // those that are wanted
};

// What the log can do for one table.
struct Coverage {
  enum class Kind : std::uint8_t {
    kWhole,    // it carries every change
    kPartial,  // it knows the table, but its changes are not enough to apply
    kNone,     // it cannot carry the table at all
  };
  Kind kind = Kind::kWhole;
  std::string why;  // unless kWhole: the cause and the remedy
  // The columns that the log knows a row by, if the table has no primary key.
  std::vector<std::string> key;
  // Differs after anything that can change the table's rows without being logged.
  std::string signature;
};

// One change of one table. Values are as a RowReader gives them, one for each of Followed::columns.
struct Change {
  enum class Kind : std::uint8_t {
    kInsert,
    kUpdate,
    kDelete,
    kTruncate,
    kUnclear,  // rows have changed, and the log does not say how
  };
  Kind kind = Kind::kInsert;
  size_t table = 0;  // its place among those followed
  // The row as it was: its key at least, or all of a row without one.
  std::span<const Value> before;
  std::span<const Value> after;
  // The places in `after` of large values that an update left alone, and that the log omits.
  std::span<const size_t> omitted;
};

// Works through a source's connection, which outlives it, and through one of its own. Each name has
// its own hold on the log, which PostgreSQL calls a slot.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;

  // Returns BadInput, with the setting or grant that is missing, unless the log can be read. With
  // `setting_up` it also asks for what Restart needs. Changes nothing.
  virtual absl::Status CheckServer(bool setting_up) = 0;
  // The same for Publish.
  virtual absl::Status CheckTables(std::span<const Followed> tables) = 0;

  virtual absl::StatusOr<Standing> Inspect(const std::string& position) = 0;

  // One for each table. Inside the source's snapshot, it tells of that snapshot.
  virtual absl::StatusOr<std::vector<Coverage>> Survey(std::span<const Followed> tables) = 0;

  // Has the log carry exactly these tables from now on. They must all be Coverage::kWhole.
  virtual absl::Status Publish(std::span<const Followed> tables) = 0;

  // These two return the name of a snapshot for MirrorSource::Begin, which holds until the next
  // call. They wait for every transaction that is open in the source's cluster.
  //
  // Gives up the old hold on the log, publishes the tables, and takes a new hold.
  virtual absl::StatusOr<std::string> Restart(std::span<const Followed> tables) = 0;
  // Keeps the hold. Returns nothing if the server has no room for that.
  virtual absl::StatusOr<std::optional<std::string>> Snapshot() = 0;

  // The position of the snapshot just made, or else of the present. Call Inspect or Restart first.
  virtual absl::StatusOr<std::string> Mark() = 0;

  // Gives `take` the changes between two positions, in order. The first `key_widths[i]` columns of
  // table i are its key. Unless the result is sound, what it gave is worthless.
  using Take = std::function<absl::Status(const Change&)>;
  virtual absl::StatusOr<Standing> Read(const std::string& from, const std::string& to,
                                        std::span<const Followed> tables,
                                        std::span<const size_t> key_widths, const Take& take) = 0;

  // Closes its own connection. The next call that needs one opens it again.
  virtual void Disconnect() = 0;

  // Lets the source drop its log before `position`. It needs no source connection to be open.
  virtual absl::Status Acknowledge(const std::string& position, const Watch& watch) = 0;

  // Removes all that was made in the source. Returns false if there was nothing.
  virtual absl::StatusOr<bool> Drop(const Watch& watch) = 0;

  // The bytes of log that the source keeps for this name; nothing if it has no hold.
  virtual absl::StatusOr<std::optional<std::int64_t>> RetainedBytes() = 0;
};

// Whether databases of this dialect have a log that windlass can read.
bool HasChangeStream(const sql::Dialect& dialect);

// `settings` are those of `source`. `name` has only lower-case letters, digits and underscores.
// Null unless HasChangeStream.
std::unique_ptr<ChangeStream> ChangeStreamOf(Connection& source, const Settings& settings,
                                             const std::string& name, const Watch& watch);

}  // namespace windlass::database
