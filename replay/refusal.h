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
