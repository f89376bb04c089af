// What a plan must allow for where other plans write the same tables.
#pragma once

#include "engine/invocation.h"
#include "replay/reset.h"

namespace windlass::engine {

// BadInput if the reset empties a table that holds rows of another plan's step; with `force`, only
// a warning. It also warns where the warehouse does not know a step's tables.
absl::Status GuardOtherPlans(Invocation& invocation, const replay::Reset& reset, bool force);

}  // namespace windlass::engine
