// Stops a run whose steps have no receipt, and would start again in tables that hold their rows.
#pragma once

#include <set>
#include <string>

#include "engine/invocation.h"

namespace windlass::engine {

// NeedsOperator if the warehouse shows that steps have loaded, and their receipts are lost or were
// forgotten. Call it after each settling, before anything runs, setup steps included.
absl::Status GuardReceipts(Invocation& invocation);

// A step without a receipt loads from its start. If its tables are empty, the files that it has
// loaded before its receipt was lost are new again.
absl::Status ForgetLostInput(Invocation& invocation, int index);

// `accept` lets a step without a receipt load from its start. BadInput if that doubles its rows.
absl::Status GuardAccepting(Invocation& invocation, const std::set<std::string>& accepted);

}  // namespace windlass::engine
