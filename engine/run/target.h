// How far a run may load.
#pragma once

#include <optional>

#include "engine/invocation.h"

namespace windlass::engine {

struct Target {
  Time time = 0;
  // The run's error once it has loaded what is safe: a transaction is open past `max_hold_back`.
  absl::Status held_too_long;
};

// Holds back behind the oldest open transaction in the warehouse and in every source in use.
absl::StatusOr<Target> FindTarget(Invocation& invocation, Time run_start,
                                  std::optional<Time> until);

}  // namespace windlass::engine
