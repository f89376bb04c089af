#include "replay/attempt.h"

#include "replay/next.h"

namespace windlass::replay {

schemas::Move MoveAfterError(bool connection_alive, bool receipt_moved) {
  if (!connection_alive) return schemas::Move::Unknown;
  return receipt_moved ? schemas::Move::Lost : schemas::Move::RolledBack;
}

Receipt AfterPlainFailure(Receipt before, const Receipt& if_done) {
  before.counter = if_done.counter;
  before.token = if_done.token;
  return before;
}

std::vector<int> AsRanges(const std::vector<int>& numbers) {
  std::vector<int> ranges;
  for (const int number : numbers) {
    if (ranges.empty() || ranges.back() + 1 != number) ranges.insert(ranges.end(), 2, number);
    ranges.back() = number;
  }
  return ranges;
}

schemas::AttemptEndedT EndAttempt(const plan::Step& step, int retries,
                                  const AttemptOutcome& outcome, Time now) {
  // Each lost race is another host's progress, so there are few unless something else is wrong.
  constexpr int kMostRaces = 100;
  schemas::AttemptEndedT event;
  event.move = outcome.move;
  event.state = StepStatus::Completed;
  if (!outcome.failure) return event;
  event.failure = std::make_unique<schemas::FailureT>(*outcome.failure);
  const plan::Retry& policy = *step.retry;
  if (outcome.cut_short && !step.idempotent) {
    event.state = StepStatus::InDoubt;
  } else if (outcome.cancelled) {
    event.state = StepStatus::Interrupted;
  } else if (outcome.move == schemas::Move::Lost && retries < policy.retries + kMostRaces) {
    event.state = StepStatus::Queued;
  } else if (retries < policy.retries && IsRetryable(policy, outcome.failure->code)) {
    event.state = StepStatus::Queued;
    event.retry_at = now + policy.interval;
  } else {
    event.state = StepStatus::Failed;
  }
  return event;
}

}  // namespace windlass::replay
