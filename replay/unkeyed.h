// One more use of a table, which only the rules of staging tables go by.
#pragma once

#include "base/effects.h"

namespace windlass::use {

// The step's SQL leaves it to a unique key to replace or skip rows, and the table has no such key.
inline constexpr Uses kUnkeyed = 1U << 17;

}  // namespace windlass::use
