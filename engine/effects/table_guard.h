// Stops a run whose steps would carry on into tables that lack their earlier rows.
#pragma once

#include <set>
#include <string>

#include "engine/invocation.h"

namespace windlass::engine {

struct GuardedSteps {
  bool all = true;
  std::set<std::string> only;      // unless `all`
  std::set<std::string> accepted;  // these take their tables as they are
};

// Whether a setup step has yet to run, which may make, fill or rename tables.
bool IsSetupDue(const replay::State& state);

// NeedsOperator if a step has loaded rows into a table that is now missing, or is another that is
// empty. Else stores the steps' present tables. Call it once the setup steps have run.
absl::Status GuardTables(Invocation& invocation, const GuardedSteps& steps);

}  // namespace windlass::engine
