// What the engine asks of a loader: the code that does one kind of action.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/status.h"
#include "base/watch.h"
#include "database/column.h"
#include "database/connection.h"
#include "plan/plan.h"

namespace windlass::loaders {

// One SQL statement of a step.
struct Sequence {
  std::string sql;
  std::string file;
  int line = 1;
  int column = 0;  // of its first character, from 1; 0 if unknown
};

// What one sequence did, for the journal.
struct SequenceReport {
  std::string_view sql;    // as it ran; it must hold no row's values
  std::string_view place;  // "file:line", or empty for SQL that windlass wrote
  std::int64_t rows = 0;   // inserted, updated or deleted
  std::int64_t rows_read = 0;
  std::string_view note;  // for the audit, such as a file's name and hash
  // `rows` apart, as far as the loader knows; the rest of them were inserted or updated. If it sets
  // none, the engine goes by the verb of `sql`.
  std::optional<std::int64_t> inserted;
  std::optional<std::int64_t> updated;
  std::optional<std::int64_t> deleted;
};

// What Loader::Prepare hands on to Run.
class Preparation {
 public:
  virtual ~Preparation() = default;
};

// One attempt, as its loader sees it.
class Attempt {
 public:
  Attempt(const plan::Plan& the_plan, const plan::Step& the_step, database::Connection& connection)
      : plan(the_plan), step(the_step), warehouse(connection) {}
  virtual ~Attempt() = default;

  const plan::Plan& plan;
  const plan::Step& step;  // for a partition, its cube's
  // Inside the step's transaction, with the receipt moved, if the step is atomic.
  database::Connection& warehouse;
  // The vars, `window_begin` (less `lookback`), `window_end`, `project`, `first_window`, `mode`.
  Bindings bindings;
  Window window;  // as bound
  std::int64_t load = 0;
  bool restating = false;
  // For a step that loads files: as replay::Appender, with the step's id.
  std::string appender;
  bool surely_appends = false;
  plan::Mode mode = plan::Mode::kIncremental;
  int part = 0;  // N of `cube/name/N`, else 0
  // The attempt before this one began and left no outcome, and no receipt to show for it.
  bool after_interruption = false;
  std::string key;  // WINDLASS_KEY; set only for a program, or where the step is not atomic
  Watch watch;
  // Where a load that began at `begin` would end, by `max_window`; at most `limit`.
  std::function<Time(Time begin, Time limit)> end_of_window;
  // A staging table that it reads, and which so holds only this window's rows; else empty.
  std::string staging_table;
  // For a model: a step that is no mirror or model may write a table that it reads or builds.
  bool other_writers = false;
  // Only for a step that follows a position: its watermark, or a later one of a step that depends
  // on it.
  Time read_up_to = 0;

  // The receipt's note, as the step's last commit has left it. A `reset` empties it.
  std::string last_note;

  // A loader may set these; they are stored in the receipt, in the step's transaction.
  std::int32_t parts = 0;
  std::string note;
  // It begins as the receipt has it, and is stored likewise. The old position may not be
  // durable yet, so do not tell a source that it is done.
  std::string position;
  // If set, it is called once the step's commit is durable, and not at all if that stays unknown.
  // It may tell a source that `position` is done. Its error is only a warning.
  std::function<absl::Status()> on_durable;

  // For `cube/name`: in rising order, the partitions that it has found to be up to date.
  std::vector<int> unchanged_parts;

  // It is destroyed once the step's transaction has ended, in either way.
  std::unique_ptr<Preparation> preparation;

  // For Progress: what the running sequence works on, and its rows in all, or 0 if not known.
  std::string progress_of;
  std::int64_t progress_total = 0;

  // Checks and rules that have failed, in a step that commits anyway.
  std::vector<std::string> warnings;

  // Only in `check`: the columns of the tables that earlier steps would make, by their SQL names.
  std::map<std::string, std::vector<database::Column>>* expected = nullptr;

  // A read-only connection to a source of the plan, with `watch` set.
  virtual absl::StatusOr<database::Connection*> Source(const std::string& name) = 0;

  // Journals the next sequence, timed from the one before it. On an error, stop and return it.
  virtual absl::Status Ran(const SequenceReport& report) = 0;

  // Shows how many rows the running sequence has moved so far. Cheap.
  virtual void Progress(std::int64_t rows) = 0;
};

// Immutable once made, so that partitions can share one across threads.
class Loader {
 public:
  virtual ~Loader() = default;

  // Runs before the transaction of an atomic step, with none open in the warehouse. Whatever it
  // commits must be safe to repeat, and safe beside another host's attempt.
  virtual absl::Status Prepare(Attempt& /*attempt*/) const { return absl::OkStatus(); }

  // Does the step's work. An error carries Detail::kSql and Detail::kPlace where it has them, and
  // Detail::kNext where the loader knows the remedy. Where the step is not atomic, an error
  // passes through InDoubt unless the work has plainly failed or not begun.
  virtual absl::Status Run(Attempt& attempt) const = 0;

  // For `check`: validates against the databases, changing nothing. What may be right once
  // earlier steps have run, and any advice, goes to `warnings`.
  virtual absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const = 0;

  // The step's own SQL, in order, for dry runs.
  virtual std::vector<Sequence> Sequences() const = 0;

  // What follows from the position in the step's receipt. Both may be empty.
  struct Outlook {
    std::string intent;   // for dry runs, as in "is rebuilt, since its SQL has changed"
    std::string warning;  // for every run
  };
  virtual Outlook OutlookFrom(const std::string& /*position*/) const { return {}; }

  // True if Run does nothing but execute Sequences() in the warehouse, so that the engine may send
  // them, with BEGIN and COMMIT, in one round trip instead.
  virtual bool Plain() const { return false; }
};

// Marks the error of work outside a transaction that was cut short.
absl::Status InDoubt(absl::Status status);
bool IsInDoubt(const absl::Status& status);

// "file:line", or empty for SQL that windlass wrote.
std::string PlaceOf(const Sequence& sequence);

// `error` with the SQL of `sequence` and its place, to the line and column where known.
absl::Status At(absl::Status error, const Sequence& sequence);

// The embedding program's functions, by name.
using Functions = std::map<std::string, std::function<absl::Status(Attempt&)>>;

// A loader that runs the step's `clear`, then `action`, then its checks.
absl::StatusOr<std::unique_ptr<Loader>> WithClearAndChecks(const plan::Plan& plan,
                                                           const plan::Step& step,
                                                           std::unique_ptr<Loader> action);

database::Settings SettingsOf(const plan::Plan& plan, const plan::Database& database,
                              database::Role role);

}  // namespace windlass::loaders
