#include "replay/graph.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "replay/dependencies.h"
#include "replay/window.h"

namespace windlass::replay {
namespace {

bool IsLeftOut(const Load& load, const Node& node) {
  return node.left_out || (!load.steps.empty() && !std::ranges::binary_search(load.steps, node.id));
}

}  // namespace

bool HasNewWindow(const Load& load) {
  return (load.kind == LoadKind::Regular || load.kind == LoadKind::CatchUp) &&
         load.window_begin < load.window_end;
}

bool LeavesOut(const Load& load, const std::string& id) {
  return std::ranges::binary_search(load.left_out, id) ||
         (!load.only.empty() && !std::ranges::binary_search(load.only, id));
}

bool IsSound(const Outline& outline) {
  const auto in_range = [size = std::ssize(outline.steps)](int index) {
    return index >= 0 && index < size;
  };
  const auto is_virtual = [](const Planned& step) { return step.kind == StepKind::VirtualCube; };
  return std::ranges::is_sorted(outline.steps, {}, is_virtual) &&
         std::ranges::all_of(outline.steps, [&](const Planned& step) {
           return step.kind <= StepKind::MAX && in_range(step.barrier) &&
                  std::ranges::all_of(step.after, in_range);
         });
}

Time WatermarkOf(const Planned& planned, const StepState& step) {
  return step.receipt.watermark.value_or(planned.start);
}

Time WatermarkOf(const State& state, const plan::Step& step) {
  return state.Of(step.id).receipt.watermark.value_or(step.start);
}

Time RestatedUpTo(const StepState& step, Time from) {
  return step.receipt.restated.begin == from ? step.receipt.restated.end : from;
}

bool IsInDoubt(const Planned& planned, const StepState& step) {
  return step.receipt.pending && !step.proposed && step.status != StepStatus::Running &&
         planned.enabled && !planned.idempotent;
}

bool IsDueByItsWindow(const Planned& planned) {
  return planned.kind == StepKind::Windowed && !planned.model && !planned.every_run;
}

Graph::Graph(const State& state) : outline_(state.outline) {
  const std::vector<Planned>& steps = outline_->steps;
  const int count = static_cast<int>(steps.size());
  first_virtual_ = static_cast<int>(
      std::ranges::find(steps, StepKind::VirtualCube, &Planned::kind) - steps.begin());
  nodes_.reserve(count);
  for (int i = 0; i < first_virtual_; ++i) {
    nodes_.push_back({.id = steps[i].id, .planned = i, .barrier = steps[i].barrier});
  }
  AddPartitions(state);
  partitions_ = static_cast<int>(nodes_.size()) - first_virtual_;
  for (int i = first_virtual_; i < count; ++i) {
    const int barrier = std::max(steps[i].barrier, first_virtual_) + partitions_;
    nodes_.push_back({.id = steps[i].id, .planned = i, .barrier = barrier});
  }
  for (int i = 0; i < count; ++i) {
    for (const int before : steps[i].after) {
      nodes_[NodeOf(before)].followers.push_back(NodeOf(i));
    }
  }
  behind_.resize(nodes_.size() + 1);
  for (int i = 0; i < std::ssize(nodes_); ++i) behind_[nodes_[i].barrier].push_back(i);
  if (state.load && state.load->kind <= LoadKind::CatchUp) FindLeftOut(state);
}

// The plan, and what is known of its effects, may have changed since the load's steps were chosen.
// So the rule is applied again here.
void Graph::FindLeftOut(const State& state) {
  const Load& load = *state.load;
  const Time end = load.window_end;
  constexpr Time kNotSetUp = kEarliest;
  const auto watermark = [&](const Node& node) {
    const Planned& planned = PlannedOf(node);
    if (planned.kind == StepKind::Setup && IsOutdated(state, node)) return kNotSetUp;
    return planned.kind == StepKind::Windowed ? WatermarkOf(planned, state.Of(node.id)) : kNever;
  };
  bool any_behind = false;
  for (Node& node : nodes_) {
    const Planned& planned = PlannedOf(node);
    if (!planned.enabled || (!load.partial && planned.align == 0 && HasNewWindow(load))) continue;
    // A step that is named has a window that was fixed before it had this `align`.
    const bool off_boundary =
        load.only.empty() && LastBoundary(planned, end) != end && watermark(node) < end;
    // The end of an empty window may be a step's `start`, and lie in the future.
    const bool no_time = !HasNewWindow(load) && planned.kind == StepKind::Windowed &&
                         !planned.timeless && watermark(node) < end;
    node.left_out = off_boundary || no_time || LeavesOut(load, planned.id) ||
                    (node.part != 0 && std::ranges::binary_search(load.left_out, node.id));
    any_behind = any_behind || (node.left_out && !load.closed && watermark(node) < end);
  }
  if (!any_behind) return;
  const std::vector<Reach> reach = Dependencies(state, *this, {}).Spread([&](int index, Time most) {
    const Node& node = nodes_[index];
    if (most == kNotSetUp) return most;
    return node.left_out || most < end ? watermark(node) : kNever;
  });
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (reach[i].to < end) nodes_[i].left_out = true;
  }
}

bool Graph::IsFailing(const State& state, const Node& node) const {
  const Planned& planned = PlannedOf(node);
  return planned.enabled && state.Of(node.id).failing_since != 0 &&
         (planned.kind == StepKind::Windowed || IsOutdated(state, node));
}

bool Graph::OwesFailedWork(const State& state, const Node& node) const {
  const StepState& step = state.Of(node.id);
  return step.status == StepStatus::Failed && IsFailing(state, node) &&
         (step.tried_to != 0 || IsOutdated(state, node));
}

void Graph::AddPartitions(const State& state) {
  std::map<int, std::vector<int>> passes;
  for (int i = 0; i < std::ssize(outline_->steps); ++i) {
    const Planned& planned = outline_->steps[i];
    if (planned.kind == StepKind::Cube) passes[planned.pass].push_back(i);
  }
  for (const auto& [pass, cubes] : passes) {
    const int barrier = static_cast<int>(nodes_.size());
    for (const int cube : cubes) {
      const std::string& id = outline_->steps[cube].id;
      const StepState& definition = state.Of(id);
      newest_definition_ = std::max(newest_definition_, definition.completed_event);
      for (int part = 1; part <= definition.receipt.parts; ++part) {
        nodes_.push_back({.id = fmt::format("{}/{}", id, part),
                          .planned = cube,
                          .part = part,
                          .barrier = barrier});
      }
    }
  }
}

bool Graph::IsModelOutdated(const State& state, const Planned& planned) const {
  const StepState& step = state.Of(planned.id);
  if (step.receipt.digest != planned.digest) return true;
  if (!planned.timeless) return false;
  const auto is_newer = [&](int index) {
    return state.Of(outline_->steps[index].id).completed_event > step.completed_event;
  };
  // A journal that has not seen it run cannot tell what has changed since.
  return step.completed_event == 0 || std::ranges::any_of(planned.after, is_newer) ||
         std::ranges::any_of(std::views::iota(0, planned.barrier), is_newer);
}

bool Graph::IsOutdated(const State& state, const Node& node) const {
  const Planned& planned = PlannedOf(node);
  if (!planned.enabled) return false;
  if (planned.model) return IsModelOutdated(state, planned);
  if (planned.kind == StepKind::Windowed) return planned.every_run;
  const StepState& step = state.Of(node.id);
  const bool changed = step.receipt.digest != planned.digest;
  if (planned.kind == StepKind::Setup)
    return step.receipt.commits == 0 || (planned.rerun && changed);
  std::int64_t inputs = state.data_event;
  if (node.part != 0) inputs = std::max(inputs, state.Of(planned.id).completed_event);
  if (planned.kind == StepKind::VirtualCube) inputs = std::max(inputs, newest_definition_);
  return changed || step.completed_event <= inputs;
}

bool Graph::IsDue(const State& state, const Node& node) const {
  const Planned& planned = PlannedOf(node);
  if (!planned.enabled || node.left_out) return false;
  if (planned.kind == StepKind::Setup) return IsOutdated(state, node);
  const Load& load = *state.load;
  const bool done_here = state.Of(node.id).completed_event > load.first_event;
  if (planned.kind == StepKind::Windowed && load.kind != LoadKind::Prepare) {
    if (!WindowOf(state, node).empty()) return true;
    if (!load.steps.empty()) return false;
    const bool refreshes = planned.timeless && load.mode != schemas::Mode::Incremental;
    return ((planned.every_run || refreshes) && !done_here) ||
           (planned.model && IsModelOutdated(state, planned));
  }
  if (planned.kind == StepKind::Windowed) return planned.phase == "procedure" && !done_here;
  // A run may have many partial loads, of which some change nothing.
  const bool in_each_load = !load.partial || load.mode != schemas::Mode::Incremental;
  return (in_each_load && !done_here) || IsOutdated(state, node);
}

Window Graph::WindowOf(const State& state, const Node& node) const {
  const Planned& planned = PlannedOf(node);
  if (planned.kind != StepKind::Windowed) return {};
  const Load& load = *state.load;
  const StepState& step = state.Of(node.id);
  const Time watermark = WatermarkOf(planned, step);
  if (load.kind == LoadKind::Prepare) return {watermark, watermark};
  if (IsLeftOut(load, node)) return {};
  if (load.kind != LoadKind::Restate) {
    const bool runs_without_time = planned.every_run || planned.model;
    return {watermark, runs_without_time ? std::max(watermark, load.window_end) : load.window_end};
  }
  return {std::max(load.window_begin, RestatedUpTo(step, load.restate_begin)),
          std::min(load.window_end, watermark)};
}

std::vector<bool> Graph::Dependants(std::vector<int> seeds) const {
  std::vector<bool> marked(nodes_.size());
  const auto mark = [&](int index) {
    if (marked[index] || !PlannedOf(nodes_[index]).enabled) return;
    marked[index] = true;
    seeds.push_back(index);
  };
  size_t barrier = nodes_.size();
  while (!seeds.empty()) {
    const int index = seeds.back();
    seeds.pop_back();
    for (const int follower : nodes_[index].followers) mark(follower);
    for (; barrier > static_cast<size_t>(index); --barrier) {
      for (const int waiting : behind_[barrier]) mark(waiting);
    }
  }
  return marked;
}

}  // namespace windlass::replay
