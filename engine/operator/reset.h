// The second half of `reset`, which the next run does.
#pragma once

#include "engine/invocation.h"

namespace windlass::engine {

// Empties the targets and takes the steps' watermarks back to their start, in one transaction.
absl::Status CarryOutReset(Invocation& invocation);

// Those of the tables that the step loads into which hold rows, as lines for a message.
absl::StatusOr<std::vector<std::string>> FilledTargets(Invocation& invocation,
                                                       const plan::Step& step);

}  // namespace windlass::engine
