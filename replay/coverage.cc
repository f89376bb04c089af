#include "replay/coverage.h"

#include <algorithm>

namespace windlass::replay {

bool GoesOnFrom(const StepState& step, std::int64_t load) {
  return !step.coverage.empty() &&
         (step.coverage.back().last_load == load || (load != 0 && step.passed_over == load));
}

void AddCoverage(StepState& step, schemas::CoverageT span, std::int64_t previous_load) {
  if (span.end <= span.begin) return;
  if (!step.coverage.empty() && span.cover == schemas::Cover::Loaded) {
    schemas::CoverageT& last = step.coverage.back();
    if (last.cover == span.cover && last.end == span.begin && GoesOnFrom(step, previous_load)) {
      last.end = span.end;
      last.last_load = span.last_load;
      return;
    }
  }
  step.coverage.push_back(std::move(span));
}

void TrimCoverage(StepState& step, const Receipt& receipt) {
  const bool older = receipt.counter < step.receipt.counter;
  std::erase_if(step.coverage, [&](const schemas::CoverageT& span) {
    return !receipt.watermark || span.begin >= *receipt.watermark ||
           (older && span.cover == schemas::Cover::Restated && span.first_load > receipt.load);
  });
  for (schemas::CoverageT& span : step.coverage) {
    if (span.end <= *receipt.watermark) continue;
    span.end = *receipt.watermark;
    span.last_load = std::max(span.first_load, std::min(receipt.load, span.last_load));
  }
}

}  // namespace windlass::replay
