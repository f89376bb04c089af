// One history: a random design, and a user who runs it, edits it and puts it right.
#pragma once

#include <cstdint>

#include "tests/real_sql/warehouse.h"

namespace windlass::real_sql {

// Throws a Violation if windlass breaks a promise.
void RunHistory(std::uint64_t seed, const Place& place);

}  // namespace windlass::real_sql
