// What other steps do to the tables that models read.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::engine {

// A warning for each model that will lack rows of a table that it reads, because the step that
// writes them runs later, or looks further back.
std::vector<std::string> MissedInputs(const plan::Plan& plan, const replay::State& state);

// Whether a step that is neither a mirror nor a model may write a table that this model reads or
// builds. The versions that mirrors and models keep do not show such a write.
bool HasOtherWriters(const plan::Plan& plan, const replay::State& state, const plan::Step& model);

}  // namespace windlass::engine
