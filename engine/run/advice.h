// Warnings about a plan that will run, though perhaps not as its author expects.
#pragma once

#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::engine {

// For the load just opened: steps that load behind the watermarks of steps that wait for them, or
// that stage rows for them. Returns whether there are any.
bool WarnOfLoadingBehind(const plan::Plan& plan, const replay::State& state);

void WarnOfChangedSetup(const replay::State& state);

}  // namespace windlass::engine
