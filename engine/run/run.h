// What a run and a dry run share.
#pragma once

#include "engine/engine.h"
#include "replay/next.h"

namespace windlass::engine {

// Refuses an `--until` after `now`.
absl::StatusOr<replay::Goal> GoalOf(const RunOptions& options, Time now);

}  // namespace windlass::engine
