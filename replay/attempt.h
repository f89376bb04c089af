// How an attempt ends.
#pragma once

#include <optional>
#include <vector>

#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::replay {

// How an attempt's work came to its end.
struct AttemptOutcome {
  schemas::Move move = schemas::Move::Committed;
  std::optional<schemas::FailureT> failure;  // absent if the work was done
  bool cancelled = false;                    // the failure is a signal's doing
  bool cut_short = false;  // it worked outside a transaction, and may be part done
};

// What became of the receipt of a transaction that ended in an error. `receipt_moved` says that the
// receipt was not the one that the attempt expected.
schemas::Move MoveAfterError(bool connection_alive, bool receipt_moved);

// The receipt that replaces the pending one after work outside a transaction has plainly failed. It
// says what `before` said, which may be that an earlier attempt was cut short.
Receipt AfterPlainFailure(Receipt before, const Receipt& if_done);

// Rising numbers, as the first and the last of each unbroken row.
std::vector<int> AsRanges(const std::vector<int>& numbers);

// The end of an attempt at `step`: completed, in doubt, interrupted, queued for a retry, or failed.
// `retries` counts its retries since the load was opened or resumed. The caller adds the id.
schemas::AttemptEndedT EndAttempt(const plan::Step& step, int retries,
                                  const AttemptOutcome& outcome, Time now);

}  // namespace windlass::replay
