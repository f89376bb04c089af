#include "replay/agenda.h"

#include <algorithm>

namespace windlass::replay {
namespace {

// The first time that a node has not loaded; for one without a watermark, the earliest of all.
Time LacksFrom(const State& state, const Graph& graph, const Node& node) {
  const Planned& planned = graph.PlannedOf(node);
  return planned.kind == StepKind::Windowed ? WatermarkOf(planned, state.Of(node.id)) : kEarliest;
}

// Work without a window is for the present, so any failure before it keeps it back.
bool IsKeptFrom(const State& state, const Graph& graph, const Node& node, Time lacking) {
  if (lacking == kNever) return false;
  const Window window = graph.WindowOf(state, node);
  return window.empty() || lacking < window.end;
}

}  // namespace

void Agenda::Follow(const plan::Plan& plan, const State& state, Time now) {
  if (restaging() && state.Of(graph_->nodes()[restaging_].id).status == StepStatus::Running) {
    running_ = 1;
    return;
  }
  restaging_ = -1;
  const auto still_due = [&](int index) { return graph_->IsDue(state, graph_->nodes()[index]); };
  if (!graph_ || revision_ != state.revision || std::ranges::any_of(supposed_, still_due)) {
    Rebuild(plan, state);
  }
  supposed_.clear();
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

std::optional<int> Agenda::PickBehind(const State& state, const std::function<bool(int)>& fits) {
  supposed_.push_back(watched_.back());
  watched_.pop_back();
  Finish(supposed_.back(), kNever);
  while (!released_.empty()) {
    const int index = released_.back();
    // The commits that are yet to come may give it work, so Follow files it.
    const Planned& planned = graph_->PlannedOf(graph_->nodes()[index]);
    if (planned.enabled && !IsDueByItsWindow(planned)) return std::nullopt;
    released_.pop_back();
    File(state, index);
  }
  return !ready_.empty() && fits(*ready_.begin()) ? Pick() : std::nullopt;
}

std::optional<Time> Agenda::next_retry() const {
  return retrying_.empty() ? std::nullopt : std::optional(retrying_.begin()->first);
}

void Agenda::Rebuild(const plan::Plan& plan, const State& state) {
  *this = Agenda();
  graph_.emplace(state);
  staging_.emplace(plan, state);
  if (const auto errors = staging_->ReviewPlan().errors; !errors.empty()) mistake_ = errors.front();
  revision_ = state.revision;
  const std::vector<Node>& nodes = graph_->nodes();
  done_.resize(nodes.size());
  waits_.resize(nodes.size());
  isolates_ = plan.isolate && state.load->kind != LoadKind::Restate;
  AddDependencies(plan, state);
  for (int i = 0; i < std::ssize(nodes); ++i) {
    const bool free =
        !graph_->PlannedOf(nodes[i]).enabled || state.Of(nodes[i].id).status == StepStatus::Running;
    waits_[i] = free ? 0 : waits_[i] + 1;
    if (free) released_.push_back(i);
  }
  for (const int index : graph_->Behind(0)) Release(index);
}

void Agenda::AddDependencies(const plan::Plan& plan, const State& state) {
  const std::vector<Node>& nodes = graph_->nodes();
  // Unless a step has `after`, the barriers alone keep the order.
  const auto out_of_line = [this](const Node& node) {
    return node.part == 0 && node.barrier < graph_->NodeOf(node.planned);
  };
  if (!isolates_ && std::ranges::none_of(nodes, out_of_line)) return;
  // In a plan that a failure stops, `after` is taken at its word about what cannot be seen.
  const Dependencies dependencies(state, *graph_,
                                  {.presumed = plan.isolate, .staging = &*staging_});
  waits_.resize(dependencies.size());
  users_.resize(dependencies.size());
  lacking_.assign(dependencies.size(), kNever);
  for (const int vertex : dependencies.order()) {
    waits_[vertex] = static_cast<int>(dependencies.NeedsOf(vertex).size());
    for (const int need : dependencies.NeedsOf(vertex)) users_[need].push_back(vertex);
  }
}

void Agenda::File(const State& state, int index) {
  const Node& node = graph_->nodes()[index];
  const StepState& step = state.Of(node.id);
  const bool here = step.load == state.load->number;
  const bool in_doubt = IsInDoubt(graph_->PlannedOf(node), step);
  if (step.status == StepStatus::Running) {
    watched_.push_back(index);
    ++running_;
  } else if (step.proposed) {
    // Blocked until a settling, which rebuilds the agenda.
  } else if (node.left_out || (!in_doubt && !graph_->IsDue(state, node))) {
    const bool lacks = in_doubt || graph_->OwesFailedWork(state, node);
    Finish(index, lacks ? LacksFrom(state, *graph_, node) : kNever);
  } else if (in_doubt ||
             (here && step.status != StepStatus::Queued && step.status != StepStatus::Completed)) {
    Fail(state, index);
  } else if (isolates_ && IsKeptFrom(state, *graph_, node, lacking_[index])) {
    Finish(index, LacksFrom(state, *graph_, node));
  } else if (here && step.status == StepStatus::Queued && step.retry_at != 0) {
    retrying_.emplace(step.retry_at, index);
  } else {
    ready_.insert(index);
  }
}

void Agenda::Drop(const State& state) {
  const int index = watched_.back();
  watched_.pop_back();
  Fail(state, index);
  Drain(state);
}

void Agenda::Fail(const State& state, int index) {
  if (!isolates_) return;  // it blocks what waits for it, until the load is resumed
  failed_.push_back(index);
  Finish(index, LacksFrom(state, *graph_, graph_->nodes()[index]));
}

void Agenda::Finish(int index, Time lacks_from) {
  done_[index] = true;
  ++done_count_;
  if (!users_.empty()) Pass(index, lacks_from);
  while (first_open_ < done_.size() && done_[first_open_]) {
    for (const int waiting : graph_->Behind(++first_open_)) Release(waiting);
  }
}

void Agenda::Pass(int vertex, Time lacks_from) {
  for (std::vector<std::pair<int, Time>> open = {{vertex, lacks_from}}; !open.empty();) {
    const auto [done, lacks] = open.back();
    open.pop_back();
    for (const int user : users_[done]) {
      lacking_[user] = std::min(lacking_[user], lacks);
      if (user < std::ssize(done_)) {
        Release(user);
      } else if (--waits_[user] == 0) {
        open.emplace_back(user, lacking_[user]);
      }
    }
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
