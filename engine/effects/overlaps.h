// Warns of copies that append the same rows in more than one load.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::engine {

// One warning for each copy that appends from another database, and whose query plainly selects
// beyond its window. A table from which some step deletes is left out, as it may be tidied there.
std::vector<std::string> OverlappingCopies(const plan::Plan& plan, const replay::State& state);

}  // namespace windlass::engine
