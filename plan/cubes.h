// Reads `[[dimension]]` and `[[cube]]`.
#pragma once

#include <vector>

#include "plan/steps.h"

namespace windlass::plan {

// Checks what cubes say of dimensions and of each other, and fills in CubeDimension::key.
void LinkCubes(std::vector<Draft>& drafts, Mistakes& mistakes);

}  // namespace windlass::plan
