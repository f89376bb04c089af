// What a plan must allow for where other plans write the same tables.
#pragma once

#include "engine/invocation.h"
#include "replay/reset.h"

namespace windlass::engine {

// BadInput if the reset empties a table that holds rows of another plan's step; with `force`, only
// a warning. It also warns where the warehouse does not know a step's tables.
absl::Status GuardOtherPlans(Invocation& invocation, const replay::Reset& reset, bool force);

// Nothing shows which plan was the last to fill a staging table that two plans use. So this takes
// back what `records` say that such a table holds, and a reader that is behind has it staged again.
absl::Status DoubtSharedStaging(database::Connection& warehouse, const std::string& plan,
                                replay::StagingRecords& records);

}  // namespace windlass::engine
