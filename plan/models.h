// Turns the plan's [[model]] entries into one step for each file, in the order that their SQL
// needs.
#pragma once

#include <span>
#include <vector>

#include "plan/steps.h"

namespace windlass::plan {

// One table for each file that the entries match, with that file's path as `file`. A later entry's
// keys go over an earlier one's. `reading` keeps the result.
std::span<const Value> ExpandModels(std::span<const Value> entries, Reading& reading);

// Names the models among `drafts` after their files, and makes each wait for those that it reads.
void LinkModels(std::vector<Draft>& drafts, Reading& reading);

}  // namespace windlass::plan
