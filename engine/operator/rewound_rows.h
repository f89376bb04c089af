// Tells a restored warehouse from one in which only the receipts went back.
#pragma once

#include <vector>

#include "engine/invocation.h"

namespace windlass::engine {

// NeedsOperator if `findings` take a step back over time whose rows its tables still hold, and the
// step would add them again.
absl::Status GuardRewoundRows(Invocation& invocation, const std::vector<replay::Finding>& findings);

}  // namespace windlass::engine
