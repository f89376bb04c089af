#include <algorithm>
#include <map>
#include <ranges>

#include "audit/history.h"
#include "audit/load.h"
#include "audit/status.h"

namespace windlass::audit {
namespace {

using replay::StepStatus;

// How far back a streak is followed, in events before the newest load.
constexpr journal::EventNumber kMostStreakEvents = 50'000;
// The same, when every failing step has a `failing_since`, so only the first error is sought.
constexpr journal::EventNumber kMostIsolatedEvents = 2'000;

bool MayHaveStreak(const StepStanding& step, const Status& status) {
  if (step.state == StepStatus::Completed || step.state == StepStatus::Disabled) return false;
  if (step.failing_since != 0) return true;
  if (step.state != StepStatus::Running) return step.attempts > 0 || step.failure.has_value();
  return step.attempts > 1 || (status.last_run && status.last_run->exit_code != 0);
}

// Attempts come newest first. False once the step's streak is over.
bool ExtendStreak(StepStanding& step, const Attempt& attempt) {
  if (attempt.started < step.last_successful) return false;
  if (!attempt.failure || attempt.outcome == Outcome::kInterrupted) return true;
  if (!step.streak) step.streak = {.last = *attempt.failure};
  step.streak->first = *attempt.failure;
  step.streak->since = attempt.ended.value_or(attempt.started);
  ++step.streak->count;
  return true;
}

}  // namespace

absl::Status AddStreaks(const Reader& reader, Status& status) {
  std::map<std::string_view, StepStanding*> open;
  for (StepStanding& step : status.steps) {
    if (MayHaveStreak(step, status)) open.emplace(step.id, &step);
  }
  for (std::int64_t number = reader.state().highest_load; !open.empty();) {
    WL_ASSIGN(const std::optional<replay::Load> load, LoadUpTo(reader, number));
    if (!load) break;
    std::erase_if(open, [&load](const auto& entry) {
      return load->closed && entry.second->last_successful >= load->ended;
    });
    std::erase_if(open, [&load](const auto& entry) {
      const Time since = entry.second->failing_since;
      return since == 0 ? load->state == replay::LoadStatus::Completed
                        : load->closed && load->ended < since;
    });
    if (open.empty()) break;
    const bool isolated = std::ranges::all_of(
        open, [](const auto& entry) { return entry.second->failing_since != 0; });
    if (status.load->first_event - load->last_event >
        (isolated ? kMostIsolatedEvents : kMostStreakEvents)) {
      for (const auto& [id, step] : open) {
        if (step->streak) step->streak->cut = true;
      }
      break;
    }
    WL_ASSIGN(const LoadDetail detail, ReadLoad(reader, *load, Depth::kAttempts));
    for (const Attempt& attempt : std::views::reverse(detail.attempts)) {
      const auto found = open.find(attempt.step);
      if (found != open.end() && !ExtendStreak(*found->second, attempt)) open.erase(found);
    }
    number = load->number - 1;
  }
  for (StepStanding& step : status.steps) {
    if (step.failing_since == 0 || (!step.streak && !step.failure)) continue;
    if (!step.streak)
      step.streak = {.count = 1, .first = *step.failure, .last = *step.failure, .cut = true};
    step.streak->since =
        step.streak->cut ? step.failing_since : std::min(step.streak->since, step.failing_since);
    step.streak->since_known = true;
  }
  return absl::OkStatus();
}

}  // namespace windlass::audit
