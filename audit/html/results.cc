#include "audit/html/results.h"

#include "audit/html/parts.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kLoadsKept = 128;
constexpr size_t kResultsKept = 300'000;

}  // namespace

std::string_view StateIn(const replay::Load& load, const StepResult& step) {
  using replay::StepStatus;
  if (step.unverified) return "by_hand";
  if (step.state == StepStatus::Completed && step.attempts > 1) return "retried";
  if (load.state == replay::LoadStatus::Discarded && step.state != StepStatus::Completed &&
      step.state != StepStatus::Disabled) {
    return "discarded";
  }
  return replay::Name(step.state);
}

absl::StatusOr<std::shared_ptr<const Results::ByStep>> Results::Of(const Reader& reader,
                                                                   const replay::Load& load) {
  for (const Entry& entry : entries_) {
    if (entry.number == load.number && entry.started == load.started) return entry.results;
  }
  WL_ASSIGN(const LoadDetail detail, ReadLoad(reader, load, Depth::kAttempts));
  auto results = std::make_shared<ByStep>();
  for (const StepResult& step : detail.steps) {
    const std::string_view state = StateIn(load, step);
    if (state == "completed" && step.attempts == 0) continue;
    std::string summary = StateName(state);
    if (step.attempts > 1) summary += fmt::format(" · attempt {}", step.attempts);
    if (step.duration > 0) summary += " · " + Effort(state, step.duration, step.rows);
    results->emplace(step.id,
                     Result{state, step.attempts, step.duration, step.rows, std::move(summary)});
  }
  if (load.closed) {
    entries_.push_back({load.number, load.started, results});
    size_ += results->size();
    while (entries_.size() > kLoadsKept || size_ > kResultsKept) {
      size_ -= entries_.front().results->size();
      entries_.pop_front();
    }
  }
  return results;
}

}  // namespace windlass::audit::html
