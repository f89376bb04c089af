// The evidence, sorted for the two halves of a verdict: the problems (assessment.cc), and the words
// for people (headline.cc).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/assessment.h"

namespace windlass::audit {

// Points into the evidence.
struct Symptoms {
  using Steps = std::vector<const StepStanding*>;

  Symptoms(const Evidence& given, Time at);

  std::int64_t Count(replay::StepStatus state) const;
  // "fact/feed is in doubt", or else "2 steps are failing".
  std::string IsolatedHeadline() const;
  std::string HeldAdvice() const;
  std::string DoubtAdvice() const;  // only if a step is in doubt

  const Evidence& evidence;
  Time now;
  const replay::Load* load = nullptr;  // the unfinished one
  bool running = false;
  bool held = false;      // as in Assessment
  bool isolated = false;  // some steps fail, and loads go on without them
  Steps doubted;
  Steps failing;  // with those in doubt
  Steps behind;
  std::int64_t resting = 0;  // steps that only wait for a boundary
  std::int64_t gaps = 0;
  const StepStanding* laggard = nullptr;  // the stale step with the lowest watermark
};

inline constexpr size_t kMostChecksShown = 10;
inline bool FailsChecks(const StepStanding& step) {
  return !step.warning.empty() && step.state != replay::StepStatus::Disabled;
}

// The id of a single step, or else "2 steps".
std::string Named(const Symptoms::Steps& steps);

// Fills in the tone, the headline, `why`, the advice and the notes. `verdict` has its problems.
void AddHeadline(const Symptoms& symptoms, Assessment& verdict);

}  // namespace windlass::audit
