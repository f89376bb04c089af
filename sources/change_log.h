// The changes that a source's log has given for some tables, kept aside and merged. Rows are packed
// as in sources/packed_row.h, with their key first. Memory does not grow with their number.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/watch.h"
#include "database/mirror/change_stream.h"
#include "sources/sorter.h"
#include "sources/tape.h"

namespace windlass::sources {

// What some changes to the row of one key add up to.
struct MergedRow {
  bool existed = false;  // before the first of them
  bool exists = false;   // after the last
  std::string row;       // its last values; empty if it was only deleted
  // Set if `row` has omitted values: the key that they had before the batch.
  std::string omitted_from;
};

// By packed key.
using MergedRows = std::map<std::string, MergedRow, std::less<>>;

class ChangeLog {
 public:
  ChangeLog(std::string folder, size_t tables)
      : file_(std::move(folder)), tapes_(tables, Tape(file_)) {}

  // `before` is the old key, or all of a row that has no key.
  absl::Status Add(size_t table, database::Change::Kind kind, std::string_view before,
                   std::string_view after);

  std::int64_t size(size_t table) const { return tapes_[table].size(); }

  // For a table with a key. Calls `apply` for each batch of changes and `truncate` for each
  // TRUNCATE, in their order.
  absl::Status Merge(size_t table, size_t key_width,
                     const std::function<absl::Status(const MergedRows&)>& apply,
                     const std::function<absl::Status()>& truncate,
                     size_t batch_bytes = size_t{16} << 20) const;

  // For a table without a key, whose rows have `width` values: the rows that were added and those
  // that were removed since its last TRUNCATE. Returns whether there was one.
  absl::StatusOr<bool> Net(size_t table, size_t width, const Watch& watch, Tape& added,
                           Sorter& removed);

 private:
  TapeFile file_;
  std::vector<Tape> tapes_;  // each record is the kind, `before` and `after`
  std::string record_;
};

}  // namespace windlass::sources
