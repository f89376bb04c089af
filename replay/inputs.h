// Steps that load time for which the steps that they read have no rows.
#pragma once

#include <vector>

#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::replay {

// For the newest load: each step that will read a table over time that one of the table's earlier
// writers has skipped, or has not loaded since it was disabled. A staging table passes that on.
std::vector<Refusal> MissingInputs(const plan::Plan& plan, const State& state);

}  // namespace windlass::replay
