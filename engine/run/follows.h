// `follows`: what plans tell each other through the warehouse table `windlass_plans`.
#pragma once

#include <optional>

#include "engine/invocation.h"

namespace windlass::engine {

// BadInput if the plan's `follows` closes a circle with those of the plans that have run.
absl::Status RefuseCircle(const plan::Plan& plan, database::Connection& warehouse);

// RefuseCircle, and then stores the plan's roster if it has changed. Call it before any load.
absl::Status PublishRoster(Invocation& invocation);

// `until`, lowered to what the followed plans have loaded. `safe` is as for replay::Target. Logs
// and journals which of them keeps the target back.
absl::StatusOr<std::optional<Time>> FollowPlans(Invocation& invocation, Time safe,
                                                std::optional<Time> until);

}  // namespace windlass::engine
