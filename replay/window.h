// Where windows end.
#pragma once

#include <optional>
#include <span>

#include "base/time.h"
#include "plan/plan.h"
#include "schemas/journal_generated.h"

namespace windlass::replay {

// `safe` less `lag`, or `until` if that is earlier, rounded down to `align`. `safe` is the run's
// start, or that of the oldest open transaction.
Time Target(const plan::Plan& plan, Time safe, std::optional<Time> until);

// `range`, with each end moved outwards to `align`, and out of any hour that a zone repeats.
Window Widened(const plan::Plan& plan, Window range);

// The event that says why the target is earlier than it would be at `run_start`, given the oldest
// open transaction. Absent if that transaction holds nothing back.
std::optional<schemas::HeldBackT> HoldBack(const plan::Plan& plan, Time run_start,
                                           std::optional<Time> until, Time transaction_start);

// The end of the load that begins at `begin`: the first of `limit`, `max_window` later and `level`
// (the next higher watermark), moved out of any hour that a database's zone repeats. It is `begin`
// where no load fits yet.
Time LoadEnd(const plan::Plan& plan, Time begin, Time level, Time limit);

// The last time up to `time` at which the step's own `align` lets a window end.
Time LastBoundary(const schemas::PlannedStepT& step, Time time);

// The steps with an `align` of their own that a window has to suit.
using Pace = std::span<const schemas::PlannedStepT* const>;
// The last time up to `time` that is a boundary for all of them, and in no repeated span.
Time LastBoundary(const plan::Plan& plan, Pace pace, Time time);
// Like LoadEnd, but on such a boundary: the first, if `max_window` ends before it. It is `limit`
// where no other end fits.
Time PacedEnd(const plan::Plan& plan, Pace pace, Time begin, Time level, Time limit);

// `time`, or the beginning of the repeated span that it lies in.
Time OutOfRepeatedHour(const plan::Plan& plan, Time time);

// The repeated span that `time` lies strictly inside, in the zone of any of the plan's databases.
std::optional<Window> RepeatedSpan(const plan::Plan& plan, Time time);

}  // namespace windlass::replay
