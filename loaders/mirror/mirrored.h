// One mirrored table in the warehouse: reads its rows, and writes them in the open transaction.
// Rows are packed by a Packer, with the columns in the order of Chosen::columns.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "loaders/mirror/selection.h"
#include "sources/tape.h"

namespace windlass::loaders::mirror {

// Rows marked in `deleted_column` count as deleted, and those that come back as inserted.
struct Tally {
  std::int64_t read = 0;
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
};

// What to do to a table. No key is in two of them.
struct Edits {
  explicit Edits(sources::TapeFile& file)
      : added(file), changed(file), removed(file), buried(file) {}

  sources::Tape added;    // rows
  sources::Tape changed;  // rows
  sources::Tape removed;  // keys, or for a table without one, what Read gave after each row
  sources::Tape buried;   // rows to be marked as deleted, with their last values
};

class Mirrored {
 public:
  // `made` has all the table's columns. `ends` and `table` outlive the object.
  Mirrored(const Ends& ends, const Chosen& table, database::Table made);

  Mirrored(const Mirrored&) = delete;
  Mirrored& operator=(const Mirrored&) = delete;

  std::span<const database::Column> columns() const { return columns_; }
  bool marks_deleted() const { return deleted_ != nullptr; }

  struct Count {
    std::int64_t living = 0;
    std::int64_t all = 0;
  };
  absl::StatusOr<Count> CountRows() const;

  // Gives the living rows that meet `condition`, which may be empty. Without a key, each row is
  // followed by one more value, by which Apply finds it again.
  absl::Status Read(const std::string& condition, const sources::TakeRecord& take) const;
  absl::Status ReadKeys(const sources::Tape& keys, const sources::TakeRecord& take) const;

  // Adds all the source's rows, and returns how many.
  absl::StatusOr<std::int64_t> Copy() const;
  absl::Status Apply(const Edits& edits) const;
  // Deletes every row, or marks it as deleted. Returns how many were living.
  absl::StatusOr<std::int64_t> Truncate() const;
  // Deletes every row, marked or not, and returns how many.
  absl::StatusOr<std::int64_t> Empty() const;
  // Gives `changed_column` and `deleted_column` a value where they have none, as when they are new.
  absl::Status FillOwnColumns() const;

 private:
  // The columns that windlass adds, and their values for a row that is written now.
  struct Own {
    std::vector<database::Column> columns;
    std::string packed;
  };

  absl::StatusOr<Own> OwnColumns(bool deleted) const;
  std::vector<database::Value> OwnValues(bool deleted) const;
  absl::StatusOr<Scalar> Stamp() const;
  absl::Status Write(const database::Table& table, const sources::Tape& rows, size_t width,
                     const Own& own, bool upsert) const;
  absl::Status WithKeys(
      const sources::Tape& keys,
      const std::function<absl::Status(const database::ColumnLists&)>& work) const;
  absl::Status RemoveLocated(const sources::Tape& locators) const;
  std::string Quote(const database::Column& column) const;

  const Ends& ends_;
  const Chosen& table_;
  database::Connection& warehouse_;
  const database::Table made_;
  const std::string stamp_;
  std::vector<database::Column> columns_;
  const database::Column* changed_ = nullptr;  // in `made_`, like the next
  const database::Column* deleted_ = nullptr;
  std::vector<database::Column> own_;      // those of the two that it has
  std::vector<database::Column> offered_;  // what OwnValues gives for each
};

}  // namespace windlass::loaders::mirror
