// The one writer: takes rows from any source, fits their values, and writes them to the target.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "database/fitter.h"
#include "loaders/rows/target.h"

namespace windlass::loaders {

// How WriteRows reads.
struct Intaking {
  // The reader uses no connection of the attempt, so a second thread may read and fit its rows.
  bool apart = false;
  // If set, it gets each row that does not fit, with the cause, on the thread that reads. The row
  // is left out, unless it returns an error. `row` is empty if it is unreadable.
  std::function<absl::Status(std::span<const database::Value> row, const std::string& cause)>
      reject;
  // Rows to hand to `reject` though they fit, by number from 1, with their causes.
  std::map<std::int64_t, std::string> refused;
};

// Which row an error is about.
struct RowFault {
  std::int64_t row = 0;  // from 1; 0 if no one row is to blame
  bool misfit = false;   // it has a value that its column cannot hold
};

struct RowCounts {
  std::int64_t read = 0;
  std::int64_t written = 0;
  // `written` apart, where the database tells. Without a key, `updated` is absent.
  std::optional<std::int64_t> inserted;
  std::optional<std::int64_t> updated;
};

// Rewords an error of reading or writing rows, since only the source knows where a row came from.
using Blame = std::function<absl::Status(const absl::Status& error, const RowFault& fault)>;

// Writes all of `reader`. `source` says how the reader's values are kept. The error for a value
// that does not fit has Detail::kNext only if there is a remedy for it; see AdviceOn.
absl::StatusOr<RowCounts> WriteRows(Attempt& attempt, const Target& target,
                                    database::RowReader& reader, const database::Store& source,
                                    const Blame& blame, const Intaking& how = {});

// How the plan's `database` keeps values.
database::Store StoreOf(const plan::Database& database, const database::Connection& connection);

}  // namespace windlass::loaders
