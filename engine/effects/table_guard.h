// Stops a run whose steps would carry on into tables that lack their earlier rows, or start again
// in tables that still hold them.
#pragma once

#include <set>
#include <string>

#include "engine/invocation.h"

namespace windlass::engine {

// NeedsOperator if the warehouse shows that steps have loaded, and neither a receipt nor the
// journal says how far. Call it before anything runs, setup steps included.
absl::Status GuardReceipts(Invocation& invocation);

struct GuardedSteps {
  bool all = true;
  std::set<std::string> only;      // unless `all`
  std::set<std::string> accepted;  // these take their tables as they are
};

// NeedsOperator if a step has loaded rows into a table that is now missing, or is another that is
// empty. Else stores the steps' present tables. Call it once the setup steps have run.
absl::Status GuardTables(Invocation& invocation, const GuardedSteps& steps);

}  // namespace windlass::engine
