// Which rows a view shows. An empty filter takes them all.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "replay/state.h"

namespace windlass::audit {

inline constexpr Window kAllTime = {std::numeric_limits<Time>::min(), kNever};

struct Filter {
  // Each an id, or its first or last parts: "fact/daily", "daily", "fact", "metadata/A".
  std::vector<std::string> steps;
  std::vector<std::string> states;  // as the view names them
  Window window = kAllTime;         // the data's time
  Window when = kAllTime;           // the time at which something happened

  bool TakesStep(std::string_view id) const;
  bool TakesState(std::string_view name) const;
  // An empty span counts as the instant at which it begins.
  bool TakesWindow(Window span) const;
  // For what lasted from `began` to `ended`, both included.
  bool TakesTime(Time began, Time ended) const { return began < when.end && ended >= when.begin; }

  // BadInput for a name that matches no step of which the journal knows.
  absl::Status CheckSteps(const replay::State& state) const;
};

}  // namespace windlass::audit
