// Which window each staging table holds, and what must happen before a step may use one.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "replay/refusal.h"
#include "replay/staging.h"
#include "replay/state.h"

namespace windlass::replay {

// The warehouse's records of its staging tables, by id. They are rows of `windlass_receipts`, which
// move in the transaction of the step that writes the table. docs/format.md has their fields. The
// journal does not keep them: settling reads them anew.
using StagingRecords = std::map<std::string, Receipt>;

// A record's `parts`. With 0, nobody looked whether the table held rows once the step was done.
inline constexpr std::int32_t kHeldRows = 1;
inline constexpr std::int32_t kFilledByHand = 2;

// Of the step that last emptied `table`, or with `step` of that step's rows in it.
std::string RecordId(std::string_view table, std::string_view step = {});

// Removes the staging records from the warehouse's receipts, and returns them.
StagingRecords TakeStagingRecords(std::map<std::string, Receipt>& receipts);

// What `forget` makes of the records that vouch for the step's rows. Those of tables that it was
// the last to empty stay, without a step: no record at all would vouch for another step's window.
StagingRecords RecordsAfterForgetting(const StagingRecords& records, const std::string& id);

// What an operator's command may ask of the warehouse, beside the receipts.
struct Warehouse {
  const StagingRecords& staging;
  // False for a table that is empty or missing: SQL may name it, but no step has added a row.
  std::function<bool(const std::string& table)> holds_rows;
};

// The step that must run again, over `window`, to fill a staging table. Its watermark stays.
struct Restage {
  int step = 0;
  Window window;
  int reader = 0;  // the step that needs this
};

// A picture of what the staging tables hold. Its arguments outlive it.
class Staged {
 public:
  Staged(const Staging& staging, const State& state, const StagingRecords& records)
      : staging_(staging), state_(state), records_(records) {}

  // The records that a commit of `step` writes, given the receipt that it leaves.
  StagingRecords RecordsAfter(int step, const Receipt& receipt) const;
  // Those that a reset writes when it empties `tables`.
  StagingRecords RecordsAfterReset(const std::set<std::string>& tables, std::int64_t token) const;

  // The records that vouch for what `reader` is known to read, each with its token or 0. Those that
  // it writes itself are left out.
  std::map<std::string, std::int64_t> RecordsRead(int reader) const;

  // What stands between `reader` and its run over `window`: nothing, a step that must stage first,
  // or a staging table that cannot be given that window.
  using Obstacle = std::variant<std::monostate, Restage, Refusal>;
  Obstacle Before(int reader, Window window) const;

  // If `step` would overwrite a window that an enabled reader has yet to read, says which. Readers
  // that are known to read the table come first. Those that wait for the step's own rows of
  // `restaged` lose nothing.
  std::optional<Refusal> Overwrites(int step, std::optional<Window> restaged = {}) const;
  // Whether that window could be staged again.
  bool CanStageAgain(const Refusal& overwrite) const;

  // The window that the reader's staging tables hold for it, and that it has yet to read.
  std::optional<Window> Unread(int reader) const;

  // The tables whose old rows would reach a reader if `step` were only said to be done.
  std::vector<std::string> TablesToRefill(int step) const;
  // For `complete`, if those tables hold rows: refuses unless they are other rows than the step's
  // failure left there. `old_rows` says that some of those are still found.
  std::optional<Refusal> CheckRefilledByHand(int step, bool old_rows) const;

  // The records that a reader may yet go by, and that are not to be believed if their table is
  // empty. Each id has that table.
  std::map<std::string, std::string> Awaited() const;

  // Readers whose unread window a load over `next` would cut or overwrite, and that can have it
  // now.
  struct Readers {
    std::vector<std::string> steps;
    Window window;
  };
  std::optional<Readers> ReadersToServeFirst(Window next) const;
  // Whether the reader may go ahead of the other steps, up to `end`: none that it needs is behind.
  bool CanServeFirst(int reader, Time end) const;

  // If the reader reads a staging table whose staging step has left the plan, says which.
  std::optional<Refusal> LeftBehind(int reader) const;
  // The enabled readers that will run on rows which a disabled step has left, and may bear that,
  // or on rows staged before an edit; and the steps that may read a staging table which cannot be
  // given their window.
  std::vector<Refusal> StaleReads() const;

 private:
  struct Held {
    enum class What : std::uint8_t { kNothing, kWindow, kUnknown };
    What what = What::kUnknown;
    Window window;       // as it was bound
    bool again = false;  // the step had passed that window before
  };

  const plan::Step& StepAt(int step) const { return staging_.plan().steps[step]; }
  const StepState& StateAt(int step) const { return state_.Of(StepAt(step).id); }
  Time WatermarkAt(int step) const;
  const Receipt* Record(const std::string& id) const;
  const Receipt* TableRecord(int table) const;
  const Receipt* OwnRecord(const Stage& stage) const;
  // The one of those two that vouches for the step's rows.
  const Receipt* RecordOf(const Stage& stage) const;
  Held HeldBy(const Stage& stage) const;
  Held HeldByReceipt(const Stage& stage) const;
  bool Holds(const Stage& source, Window window) const;
  bool IsStale(const Stage& source, Window window) const;
  std::optional<Window> UnreadOf(const Stage& source, int reader) const;
  // The unread window, if the staging step has been edited since it staged that.
  std::optional<Window> StagedBeforeEdit(const Stage& source, int reader) const;
  Obstacle Refill(int reader, const Stage& source, Window window) const;

  const Staging& staging_;
  const State& state_;
  const StagingRecords& records_;
};

}  // namespace windlass::replay
