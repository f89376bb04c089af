// Runs an embedding program's function as a step's action.
#pragma once

#include <windlass/windlass.h>

#include "loaders/loader.h"

namespace windlass::library {

inline TimePoint ToTimePoint(Time time) { return TimePoint(std::chrono::microseconds(time)); }

// Lets no exception out. Journals each distinct statement as one sequence, with its rows in all.
absl::Status CallFunction(const std::function<void(Attempt&)>& function, loaders::Attempt& attempt);

}  // namespace windlass::library
