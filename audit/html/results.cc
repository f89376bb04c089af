#include "audit/html/results.h"

#include "audit/html/parts.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kLoadsKept = 512;
constexpr size_t kResultsKept = 300'000;

}  // namespace

std::string_view StateIn(const replay::Load& load, const StepResult& step) {
  using replay::StepStatus;
  if (step.unverified) return "unverified";
  if (step.state == StepStatus::Completed && step.attempts > 1) return "retried";
  if (load.state == replay::LoadStatus::Discarded && step.state != StepStatus::Completed &&
      step.state != StepStatus::Disabled) {
    return "discarded";
  }
  return replay::Name(step.state);
}

const Result* LoadResults::Find(std::string_view id) const {
  const auto found = steps.find(id);
  return found == steps.end() ? nullptr : &found->second;
}

absl::Status Results::Follow(const Reader& reader) {
  const replay::State& state = reader.state();
  if (state.binding.journal != journal_ || state.event < event_) *this = Results();
  journal_ = state.binding.journal;
  event_ = state.event;
  journal::EventNumber mark = 0;
  WL_TRY(reader.journal().ReadMarks(1, state.event, journal::Direction::kBackward,
                                    [&mark](journal::EventNumber number) {
                                      mark = number;
                                      return false;
                                    }));
  if (std::exchange(last_mark_, mark) == mark) return absl::OkStatus();
  kept_.clear();
  order_.clear();
  size_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const LoadResults>> Results::Of(const Reader& reader,
                                                               const replay::Load& load) {
  if (const auto found = kept_.find(load.number); found != kept_.end()) return found->second;
  WL_ASSIGN(const LoadDetail detail, ReadLoad(reader, load, Depth::kAttempts));
  auto results = std::make_shared<LoadResults>();
  results->worked = detail.worked;
  results->working_since = detail.working_since;
  for (const StepResult& step : detail.steps) {
    Result result{StateIn(load, step), step.attempts, step.duration};
    if (result.state == "completed" && step.attempts == 0) continue;
    if (result.state == "completed" || result.state == "retried") {
      result.good_duration = step.last_duration;
      result.rows = step.counts.total();
      result.changed_rows = result.rows > 0 || step.counts.deleted > 0;
    }
    result.summary = StateName(result.state);
    if (step.attempts > 1) result.summary += fmt::format(" · attempt {}", step.attempts);
    if (step.duration > 0) result.summary += " · " + Effort(step.duration, result.rows);
    results->steps.emplace(step.id, std::move(result));
  }
  if (!load.closed) return results;
  kept_.emplace(load.number, results);
  order_.push_back(load.number);
  size_ += results->steps.size();
  for (; order_.size() > kLoadsKept || size_ > kResultsKept; order_.pop_front()) {
    size_ -= kept_.extract(order_.front()).mapped()->steps.size();
  }
  return results;
}

absl::StatusOr<std::span<const std::int64_t>> Results::Unusual(const Reader& reader,
                                                               std::string_view state) {
  const auto note = [this](const replay::Load& load) {
    const bool completed = load.state == replay::LoadStatus::Completed;
    if (!completed || load.recoveries > 0) {
      unusual_[completed ? "recovered" : replay::Name(load.state)].push_back(load.number);
    }
    indexed_ = load.number;
    return true;
  };
  if (indexed_ < reader.state().highest_load) {
    WL_TRY(reader.journal().ReadLoads(indexed_ + 1, reader.state().highest_load,
                                      journal::Direction::kForward, note));
  }
  const auto found = unusual_.find(state);
  return found == unusual_.end() ? std::span<const std::int64_t>() : found->second;
}

absl::StatusOr<std::vector<FormerId>> Results::FormerIds(const Reader& reader,
                                                         const std::string& id) {
  WL_TRY(renames_.Follow(reader));
  return renames_.Of(id);
}

}  // namespace windlass::audit::html
