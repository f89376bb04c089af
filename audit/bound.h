// The values that an attempt's SQL was given, worked out from the plan of that time.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "audit/load.h"
#include "audit/table.h"

namespace windlass::audit {

// By name, without the colon. A var is text, with any ${VAR} left as it was written.
using BoundValues = std::vector<std::pair<std::string, Cell>>;

// All of them, for an attempt of `load`.
BoundValues BoundIn(const Attempt& attempt, const replay::Load& load);

// Those that the step names, as ":window_begin = 2005-05-25T00:00:00Z, :region = north". The window
// is always there if `lookback` has widened it.
std::string DescribeBound(const Attempt& attempt, const replay::Load& load);

// "from the source `app` into `orders`", or as much of that as the step has.
std::string DescribeRoute(const Attempt& attempt);

}  // namespace windlass::audit
