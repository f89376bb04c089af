// Reads `[[dimension]]` and `[[cube]]`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/steps.h"

namespace windlass::plan {

// A list of column names, none twice.
std::vector<std::string> ReadColumns(Section& section, std::string_view key, Reading& reading);

Action ReadDimension(Section& section, Reading& reading);
Action ReadCube(Section& section, Reading& reading);

// Checks what cubes say of dimensions and of each other, and fills in CubeDimension::key.
void LinkCubes(std::vector<Draft>& drafts, Mistakes& mistakes);

}  // namespace windlass::plan
