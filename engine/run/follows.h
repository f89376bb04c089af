// `follows`: what plans tell each other through the warehouse table `windlass_plans`.
#pragma once

#include <optional>

#include "engine/invocation.h"

namespace windlass::engine {

// BadInput if the plan's `follows` closes a circle with those of the plans that have run.
absl::Status RefuseCircle(const plan::Plan& plan, database::Connection& warehouse);

// RefuseCircle, and then stores the plan's roster if it has changed. Call it before any load.
absl::Status PublishRoster(Invocation& invocation);

// `until`, lowered to what the followed plans have loaded; in an environment, also to what the
// default one has in the tables that it reads. `safe` is as for replay::Target. Logs and journals
// which of them keeps the target back.
absl::StatusOr<std::optional<Time>> FollowPlans(Invocation& invocation, Time safe,
                                                std::optional<Time> until);

// Whether what FollowPlans allowed may no longer hold, as after a reset of the followed plan.
bool HasFollowedFallenBack(Invocation& invocation, Time target);

// BadInput unless the followed plans have loaded up to `end`, where a restate is to go.
absl::Status RefuseRestateAhead(Invocation& invocation, Time end);

}  // namespace windlass::engine
