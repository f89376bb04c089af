// Further uses of a table, which only matter where steps go at different paces. They are journaled
// with those of base/effects.h.
#pragma once

#include "base/effects.h"

namespace windlass::use {

// With kDelete: the rows may be another step's, since it goes by the window alone or by a query.
inline constexpr Uses kDeletesOthers = 1U << 18;
// With kDelete: it takes the rows that are older than some time.
inline constexpr Uses kExpires = 1U << 19;
// It is the step's `bad_rows`, where it replaces only rows of its own.
inline constexpr Uses kRejects = 1U << 20;
// The step names its tables as it runs, and may yet make this one, which a later step needs.
inline constexpr Uses kMayMake = 1U << 21;
// With kRead: `:window_begin` does not pick the rows, so what other steps leave in the table does.
inline constexpr Uses kUnbounded = 1U << 22;
// With kUnbounded: a row that it finds twice counts twice.
inline constexpr Uses kTakesOnce = 1U << 23;

}  // namespace windlass::use
