// The wording of the refusals and warnings that keep rows from being lost or loaded twice.
#pragma once

#include <optional>

#include "base/status.h"
#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::engine {

struct Wording {
  Diagnostic message;           // without `safe`, which depends on whether the command goes on
  bool needs_operator = false;  // exit 3 in place of 2
};

// Each is absent for a reason that is not its own.
std::optional<Wording> StagingWording(const plan::Plan& plan, const replay::State& state,
                                      const replay::Refusal& refusal);
std::optional<Wording> RestateWording(const plan::Plan& plan, const replay::State& state,
                                      const replay::Refusal& refusal);
std::optional<Wording> ResetWording(const plan::Plan& plan, const replay::State& state,
                                    const replay::Refusal& refusal);

// The step of the plan that has this id, or null.
const plan::Step* StepWithId(const plan::Plan& plan, const std::string& id);

}  // namespace windlass::engine
