// Finds steps that wait for each other.
#pragma once

#include <vector>

#include "plan/mistakes.h"
#include "plan/plan.h"

namespace windlass::plan {

// Adds a mistake that shows the path, if the steps' `barrier` and `after` form a cycle.
void ReportCycle(const std::vector<Step>& steps, Mistakes& mistakes);

}  // namespace windlass::plan
