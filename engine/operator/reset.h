// The second half of `reset`, which the next run does.
#pragma once

#include "engine/invocation.h"

namespace windlass::engine {

// Empties the targets and takes every watermark back to its start, in one transaction.
absl::Status CarryOutReset(Invocation& invocation);

// Whether the step's SQL loads by the window, itself or from a staging table, and has no `targets`.
bool HasUnnamedTargets(const Context& context, const plan::Step& step);

// False also for a table that has yet to be made; BadInput for one that seems to be misspelt.
absl::StatusOr<bool> TargetHoldsRows(Invocation& invocation, const plan::Step& step,
                                     const std::string& table);

// Those of the tables that the step loads into which hold rows, as lines for a message.
absl::StatusOr<std::vector<std::string>> FilledTargets(Invocation& invocation,
                                                       const plan::Step& step);

}  // namespace windlass::engine
