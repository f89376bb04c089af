// How far a run may load.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "engine/invocation.h"
#include "replay/goal.h"

namespace windlass::engine {

struct Target {
  Time time = 0;
  // The run's error once it has loaded what is safe: a transaction is open past `max_hold_back`.
  absl::Status held_too_long;
  // With `on_failure = "isolate"`: the sources that could not be asked. Their steps must fail.
  std::map<std::string, absl::Status, std::less<>> sources_down;
};

// Holds back behind the oldest open transaction in the warehouse and in every source in use.
absl::StatusOr<Target> FindTarget(Invocation& invocation, const replay::Goal& goal, Time run_start,
                                  std::optional<Time> until);

}  // namespace windlass::engine
