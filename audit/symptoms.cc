#include "audit/symptoms.h"

#include <algorithm>

#include "base/hint.h"
#include "base/words.h"

namespace windlass::audit {

Symptoms::Symptoms(const Evidence& given, Time at) : evidence(given), now(at) {
  const Status& status = evidence.status;
  if (status.load && !status.load->closed) load = &*status.load;
  running = load != nullptr && load->state == replay::LoadStatus::Running;
  for (const StepStanding& step : status.steps) {
    gaps += step.gaps;
    if (step.state == replay::StepStatus::InDoubt) doubted.push_back(&step);
    if (IsFailing(step, status)) failing.push_back(&step);
    if (step.standing.behind) behind.push_back(&step);
    if (step.standing.why == replay::Lag::kBoundary) ++resting;
    if (IsStale(step, evidence, now) &&
        (laggard == nullptr || LoadedTo(step) < LoadedTo(*laggard))) {
      laggard = &step;
    }
  }
  const bool unreleased = load != nullptr && evidence.manual_resume && !load->released &&
                          load->kind != replay::LoadKind::Restate;
  held = !running && !status.reset_asked && (unreleased || (!doubted.empty() && !status.isolate));
  isolated = !held && std::ranges::any_of(failing, [&status](const StepStanding* step) {
    if (status.isolate)
      return step->failing_since != 0 || step->state == replay::StepStatus::InDoubt;
    // In any plan, `run --select` can leave a failed step out.
    return status.apart && step->failing_since != 0 && step->attempts == 0;
  });
}

std::int64_t Symptoms::Count(replay::StepStatus state) const {
  return std::ranges::count(evidence.status.steps, state, &StepStanding::state);
}

std::string Symptoms::IsolatedHeadline() const {
  const Steps& steps = doubted.empty() ? failing : doubted;
  return fmt::format("{} {} {}", Named(steps), steps.size() == 1 ? "is" : "are",
                     doubted.empty() ? "failing" : "in doubt");
}

std::string Symptoms::HeldAdvice() const {
  if (doubted.empty()) {
    return fmt::format("{} `windlass requeue` lets it go on. Nothing runs until then.",
                       failing.empty() ? "Find out why it stopped." : "Remove the cause.");
  }
  return DoubtAdvice() + " Nothing runs until then.";
}

std::string Symptoms::DoubtAdvice() const {
  const std::string& id = doubted.front()->id;
  return fmt::format("Find out whether the step did its work. If it did, `{}`; if not, `{}`.",
                     Hint({"complete", id, "--reason", "TEXT"}), Hint({"requeue", id}));
}

std::string Named(const Symptoms::Steps& steps) {
  return steps.size() == 1 ? steps.front()->id : Counted(steps.size(), "step");
}

}  // namespace windlass::audit
