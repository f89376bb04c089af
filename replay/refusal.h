// Why windlass will not do something, as a plain value. engine/refusals.cc has the wording.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"

namespace windlass::replay {

enum class Why : std::uint8_t {
  // Settling.
  kOtherWarehouse,  // it has another id
  kEmptyWarehouse,  // it has no id, though the journal has loaded
  kRivalReceipts,   // by `was`, a step could carry on from any of `steps`
  kPossibleRename,  // `steps` have no receipt, and `others` no step
  // Naming a step.
  kNoSuchStep,     // `step`, as it was given
  kAmbiguousStep,  // `step` could be any of `steps`
  // `requeue`, `complete` and `forget`.
  kNotRequeueable,  // `step` is in another state
  kInDoubt,         // `steps`
  kOvertaken,       // `step` may lack another window than its load's
  kNothingLeft,     // `step` has no work to be done by hand
  kStillPlanned,    // `step`
  kNoSuchReceipt,   // `step` is none of `steps`
  // Staging tables. Each names its one table in `tables`.
  kStagedInVain,        // `others` empties what `step` stages, before `steps` reads it
  kOtherLookback,       // the reader `step` and its staging step `steps`
  kReadsBeforeStaging,  // `step` reads before `steps` stages
  kFilesStayStaged,     // `steps` leaves its last files' rows for `step` to read again
  kStagingStepOff,      // `step` reads what `steps`, now disabled or gone, has left
  kNotStaged,           // `step` needs `window`, which `steps` cannot stage again
  kUnreadWindow,        // `step` would overwrite the `window` that `others` staged for `steps`
  kStagedBeforeEdit,    // `step` has yet to read the `window` that an older `steps` staged
  kUnknownReads,        // `step` may read what `steps` stages
  kMissingInput,        // `step` loads `window`, which `steps` lacks; this may be any table
  kNotRefilled,         // `step` is said to be done, but `steps` would find the old rows
  kMaybeNotRefilled,    // the same, for all that is known
  // Deletes by the window. Each names its one table in `tables`.
  kClearsOthersRows,  // `step` deletes those of `steps`, which does not load them again
  kLookbackDoubles,   // `step`
  // `restate`, of `step` over `window`.
  kNoWindows,
  kDisabled,
  kNotRestatable,
  kResetWaiting,
  kLoadUnfinished,
  kEmptyRange,
  kFromPastWatermark,
  kRepeatedHour,  // `window` begins in it
  kNotLoadedYet,
  kAlreadyPassed,       // by an unfinished restate
  kWithoutStagingStep,  // `steps`, of `tables`
  kNeedsClear,
  kKeyedStopsEarly,
  kGapUnderNewerRows,
  kMayReplaceNewerRows,  // those of `window`, in `tables`
  kClearMisses,          // `tables`
  kFeederHasGap,         // `steps` has skipped `window`
  kFeederBehind,         // `steps`, which writes `tables`, has yet to load `window`
  kHalfRestated,         // `window` is done
  kRestatedApart,        // `window` is done, but not by `steps`, which depends on `step`
  kRestateClearsOthers,  // the rows of `steps`, in `tables`
  kStaleAfterRange,      // its later windows rest on the restated ones
  // `reset`.
  kNoWindowsToReset,         // `step`
  kRowsElsewhere,            // `steps` add rows outside the targets, the first of them to `tables`
  kUnknownWrites,            // `steps`
  kEmptiesOthersRows,        // those of `step`, in `tables`
  kEmptiesSetupRows,         // the same, of a setup step
  kEmptiesGoneStepsRows,     // the same, of one that has left the plan; its tables may be unknown
  kResetWithoutStagingStep,  // `step` reads `tables`, which `steps` cannot stage again
};

// A refusal uses only the fields that the comment on its reason names. A command that goes ahead
// may return some of the same reasons as warnings.
struct Refusal {
  Why why = Why::kNoSuchStep;
  std::string step;
  std::vector<std::string> steps;
  std::vector<std::string> others;
  std::vector<std::string> tables;
  Window window;
};

template <typename Value>
using OrRefusal = std::variant<Value, Refusal>;

}  // namespace windlass::replay
