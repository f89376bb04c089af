#include <algorithm>

#include "audit/assessment.h"
#include "audit/history.h"

namespace windlass::audit {

absl::StatusOr<Evidence> Gather(const Reader& reader, const Circumstances& circumstances, Time now,
                                bool streaks) {
  Evidence evidence{.circumstances = circumstances};
  if (circumstances.plan) {
    evidence.stale_after = circumstances.plan->service->stale_after;
    evidence.manual_resume = circumstances.plan->manual_resume;
  } else {
    WL_ASSIGN(const auto plan, reader.PlanAt(reader.state().plan_event));
    for (const auto& [name, value] : plan->settings) {
      if (name == "stale_after") evidence.stale_after = ParseDuration(value);
      if (name == "resume") evidence.manual_resume = value == "manual";
    }
  }
  evidence.status = ReadStatus(reader, now - evidence.stale_after.value_or(0));
  if (streaks) WL_TRY(AddStreaks(reader, evidence.status));
  for (StepStanding& step : evidence.status.steps) {
    const auto retained = circumstances.retained_log_bytes.find(step.id);
    if (retained != circumstances.retained_log_bytes.end())
      step.retained_log_bytes = retained->second;
  }
  const std::optional<replay::Load>& newest = evidence.status.load;
  if (newest && newest->state == replay::LoadStatus::Running) {
    constexpr size_t kRecent = 10;
    WL_ASSIGN(const History history, ReadHistory(reader, {}, {kRecent, newest->number}));
    for (const replay::Load& load : history.loads) {
      if (load.state != replay::LoadStatus::Completed || load.recoveries > 0) continue;
      evidence.usual = std::max(evidence.usual.value_or(0), load.ended - load.started);
    }
  }
  return evidence;
}

}  // namespace windlass::audit
