// The one writer: takes rows from any source, fits their values, and writes them to the target.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/fitter.h"
#include "loaders/rows/newest.h"
#include "loaders/rows/target.h"

namespace windlass::loaders {

// How Sink::AddAll reads.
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

class Sink {
 public:
  // Which row an error is about.
  struct Fault {
    std::int64_t row = 0;  // from 1; 0 if no one row is to blame
    bool misfit = false;   // it has a value that its column cannot hold
  };

  // The target outlives the sink. Until Finish, the warehouse can do nothing else.
  static absl::StatusOr<Sink> Open(Attempt& attempt, const Target& target,
                                   std::span<const database::Column> offered,
                                   const database::Store& source);

  // `row` has a value for each offered column. A misfit's error has Detail::kNext only if there is
  // a remedy for it; see AdviceOn.
  absl::Status Add(std::span<const database::Value> row);
  absl::Status AddAll(database::RowReader& reader, const Intaking& how = {});

  // Returns the number of rows written.
  absl::StatusOr<std::int64_t> Finish();

  std::int64_t rows_read() const { return read_; }
  // As RowWriter::inserted.
  std::optional<std::int64_t> inserted() const { return writer_->inserted(); }
  // After an error.
  Fault fault() const;

 private:
  Sink(Attempt& attempt, const Target& target) : attempt_(&attempt), target_(&target) {}

  // These two use neither the attempt nor the writer. The row is then in `fitted_`.
  absl::Status Fit(std::span<const database::Value> row, bool rejecting);
  absl::StatusOr<bool> FitNext(database::RowReader& reader, std::span<database::Value> row,
                               const Intaking& how);
  absl::Status WithRemedy(absl::Status error) const;

  Attempt* attempt_;
  const Target* target_;
  std::vector<database::Column> offered_;
  database::Store source_;
  database::Store warehouse_;
  std::vector<database::Fitter> fitters_;
  std::vector<database::Value> fitted_;
  std::unique_ptr<database::RowWriter> writer_;
  std::int64_t read_ = 0;
  Fault fault_;
  std::optional<size_t> misfit_;  // the place of the value that `fault_` is about
  std::optional<TextOrder> text_order_;
  std::vector<std::int64_t> rejected_;  // their numbers
};

struct RowCounts {
  std::int64_t read = 0;
  std::int64_t written = 0;
  // `written` apart, where the database tells. Without a key, `updated` is absent.
  std::optional<std::int64_t> inserted;
  std::optional<std::int64_t> updated;
};

// Rewords an error of reading or writing rows, since only the source knows where a row came from.
using Blame = std::function<absl::Status(const absl::Status& error, const Sink::Fault& fault)>;

// Writes all of `reader` through a Sink. `source` says how the reader's values are kept.
absl::StatusOr<RowCounts> WriteRows(Attempt& attempt, const Target& target,
                                    database::RowReader& reader, const database::Store& source,
                                    const Blame& blame = {}, const Intaking& how = {});

// How the plan's `database` keeps values.
database::Store StoreOf(const plan::Database& database, const database::Connection& connection);

}  // namespace windlass::loaders
