#include "replay/agenda.h"

namespace windlass::replay {

void Agenda::Follow(const plan::Plan& plan, const State& state, Time now) {
  if (restaging() && state.Of(graph_->nodes()[restaging_].id).status == StepStatus::Running) {
    running_ = 1;
    return;
  }
  restaging_ = -1;
  if (!graph_ || revision_ != state.revision) Rebuild(plan, state);
  running_ = 0;
  released_.insert(released_.end(), watched_.begin(), watched_.end());
  watched_.clear();
  Drain(state);
  while (!retrying_.empty()) {
    const auto [time, index] = *retrying_.begin();
    const bool clock_went_back = now < state.Of(graph_->nodes()[index].id).ended;
    if (time > now && !clock_went_back) break;
    ready_.insert(index);
    retrying_.erase(retrying_.begin());
  }
}

std::optional<int> Agenda::Pick() {
  if (ready_.empty()) return std::nullopt;
  watched_.push_back(ready_.extract(ready_.begin()).value());
  return watched_.back();
}

std::optional<Time> Agenda::next_retry() const {
  return retrying_.empty() ? std::nullopt : std::optional(retrying_.begin()->first);
}

void Agenda::Rebuild(const plan::Plan& plan, const State& state) {
  *this = Agenda();
  graph_.emplace(state);
  staging_.emplace(plan, state);
  for (const int step : staging_->order()) {
    for (const int before : staging_->RoleOf(step).waits) graph_->AddWait(step, before);
  }
  if (const auto errors = staging_->ReviewPlan().errors; !errors.empty()) mistake_ = errors.front();
  revision_ = state.revision;
  const std::vector<Node>& nodes = graph_->nodes();
  done_.resize(nodes.size());
  waits_.resize(nodes.size());
  for (int i = 0; i < std::ssize(nodes); ++i) {
    const bool free =
        !graph_->PlannedOf(nodes[i]).enabled || state.Of(nodes[i].id).status == StepStatus::Running;
    waits_[i] = free ? 0 : nodes[i].waits + 1;
    if (free) released_.push_back(i);
  }
  for (const int index : graph_->Behind(0)) Release(index);
}

void Agenda::File(const State& state, int index) {
  const Node& node = graph_->nodes()[index];
  const StepState& step = state.Of(node.id);
  const bool here = step.load == state.load->number;
  if (step.status == StepStatus::Running) {
    watched_.push_back(index);
    ++running_;
  } else if (step.proposed || IsInDoubt(graph_->PlannedOf(node), step)) {
    // Blocked until a settling or an operator, either of which rebuilds the agenda.
  } else if (!graph_->IsDue(state, node)) {
    Finish(index);
  } else if (here && step.status == StepStatus::Queued && step.retry_at != 0) {
    retrying_.emplace(step.retry_at, index);
  } else if (!here || step.status == StepStatus::Queued || step.status == StepStatus::Completed) {
    ready_.insert(index);
  }
}

void Agenda::Finish(int index) {
  done_[index] = true;
  ++done_count_;
  for (const int follower : graph_->nodes()[index].followers) Release(follower);
  while (first_open_ < done_.size() && done_[first_open_]) {
    for (const int waiting : graph_->Behind(++first_open_)) Release(waiting);
  }
}

void Agenda::Release(int index) {
  if (--waits_[index] == 0) released_.push_back(index);
}

void Agenda::Drain(const State& state) {
  while (!released_.empty()) {
    const int index = released_.back();
    released_.pop_back();
    File(state, index);
  }
}

}  // namespace windlass::replay
