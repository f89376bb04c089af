// The wording of replay/'s refusals.
#pragma once

#include <string>
#include <utility>

#include "base/status.h"
#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::engine {

// The whole message, with its exit code. `state` is the one that was refused.
absl::Status Refused(const plan::Plan& plan, const replay::State& state,
                     const replay::Refusal& refusal);

// The message of a command that goes ahead, for the log.
std::string Warned(const plan::Plan& plan, const replay::State& state,
                   const replay::Refusal& warning);

template <typename Value>
absl::StatusOr<Value> UnlessRefused(const plan::Plan& plan, const replay::State& state,
                                    replay::OrRefusal<Value> decision) {
  if (const auto* refusal = std::get_if<replay::Refusal>(&decision)) {
    return Refused(plan, state, *refusal);
  }
  return std::get<Value>(std::move(decision));
}

}  // namespace windlass::engine
