// The steps that `run --select` names.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::replay {

// Flags by index into the plan's steps.
struct Selection {
  std::vector<bool> named;
  std::vector<bool> with_upstream;    // `+ID`
  std::vector<bool> with_downstream;  // `ID+`
};

// A word is an id, its last part, or a shell pattern for either, with `+` before or after it. Each
// must match an enabled step.
OrRefusal<Selection> MatchSteps(const plan::Plan& plan, const std::vector<std::string>& words);

// The steps that are named, and those that a `+` adds. `state` has recorded the plan.
std::vector<bool> SelectedSteps(const State& state, const Selection& selection);

}  // namespace windlass::replay
