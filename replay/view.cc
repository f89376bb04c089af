#include "replay/view.h"

#include <array>

#include "replay/graph.h"

namespace windlass::replay {
namespace {

StepStatus OwnStatus(const State& state, const Graph& graph, const Node& node) {
  const Planned& planned = graph.PlannedOf(node);
  const StepState& step = state.Of(node.id);
  if (!planned.enabled) return StepStatus::Disabled;
  if (IsInDoubt(planned, step)) return StepStatus::InDoubt;
  if (step.status == StepStatus::Failed && graph.IsFailing(state, node)) return step.status;
  if (!state.load) return step.receipt.commits > 0 ? StepStatus::Completed : StepStatus::Queued;
  const bool unfinished_here = step.load == state.load->number &&
                               step.status != StepStatus::Completed &&
                               step.status != StepStatus::Queued;
  if (state.load->state == LoadStatus::Discarded && unfinished_here) return step.status;
  // The end of a restate clears the progress by which its steps were known to be done.
  const bool restated = state.load->kind == LoadKind::Restate &&
                        state.load->state == LoadStatus::Completed &&
                        planned.kind == StepKind::Windowed;
  // A step that stages a window again for its reader is not due itself.
  const bool restaging = unfinished_here && state.load->state != LoadStatus::Completed &&
                         planned.kind == StepKind::Windowed &&
                         (step.status == StepStatus::Running || step.status == StepStatus::Failed);
  if (restaging) return step.status;
  if (restated || !graph.IsDue(state, node)) return StepStatus::Completed;
  if (!unfinished_here) return StepStatus::Queued;
  return step.status == StepStatus::InDoubt ? StepStatus::Interrupted : step.status;
}

// A step that the newest load had nothing for is completed only if it is not behind.
StepStatus StatusBy(const Standing& standing, const StepView& view) {
  if (!standing.behind ||
      (view.status != StepStatus::Completed && view.status != StepStatus::Queued))
    return view.status;
  const bool stopped = standing.root == Lag::kFailed || standing.root == Lag::kInDoubt;
  if (standing.why == Lag::kHeldBack && stopped) return StepStatus::Stopped;
  return view.attempts > 0 ? view.status : StepStatus::Queued;
}

template <typename Enum, size_t kCount>
std::string_view NameFrom(Enum value, const std::array<std::string_view, kCount>& names) {
  static_assert(static_cast<size_t>(Enum::MAX) + 1 == kCount);
  return value <= Enum::MAX ? names[static_cast<size_t>(value)] : "unknown";
}

}  // namespace

std::vector<StepView> Describe(const State& state, const std::vector<Standing>* standings) {
  const Graph graph(state);
  std::vector<StepView> views;
  views.reserve(graph.nodes().size());
  std::vector<int> failed;
  for (const Node& node : graph.nodes()) {
    StepView view{.id = node.id,
                  .planned = &graph.PlannedOf(node),
                  .state = &state.Of(node.id),
                  .part = node.part,
                  .status = OwnStatus(state, graph, node)};
    if (state.load && view.state->load == state.load->number) view.attempts = view.state->attempts;
    if (view.planned->kind == StepKind::Windowed) {
      view.watermark = WatermarkOf(*view.planned, *view.state);
    }
    if (view.status == StepStatus::Failed || view.status == StepStatus::InDoubt) {
      failed.push_back(static_cast<int>(views.size()));
    }
    views.push_back(std::move(view));
  }
  if (state.outline->isolate || (state.load && state.load->partial)) {
    std::vector<Standing> own;
    if (standings == nullptr) standings = &(own = Standings(state));
    for (size_t i = 0; i < views.size(); ++i) views[i].status = StatusBy((*standings)[i], views[i]);
    return views;
  }
  const std::vector<bool> stopped = graph.Dependants(std::move(failed));
  for (size_t i = 0; i < views.size(); ++i) {
    if (stopped[i] && views[i].status == StepStatus::Queued) views[i].status = StepStatus::Stopped;
  }
  return views;
}

std::string_view Name(StepStatus status) {
  return NameFrom(
      status, std::to_array<std::string_view>({"queued", "running", "completed", "failed",
                                               "stopped", "interrupted", "in_doubt", "disabled"}));
}

std::string_view Name(LoadStatus status) {
  return NameFrom(status, std::to_array<std::string_view>(
                              {"running", "completed", "failed", "interrupted", "discarded"}));
}

std::string_view Name(LoadKind kind) {
  return NameFrom(kind,
                  std::to_array<std::string_view>({"regular", "catch-up", "prepare", "restate"}));
}

std::string_view Name(schemas::Mode mode) {
  return NameFrom(mode, std::to_array<std::string_view>({"incremental", "refresh", "full"}));
}

}  // namespace windlass::replay
