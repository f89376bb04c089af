#include "replay/selection.h"

#include <absl/strings/strip.h>
#include <fnmatch.h>

#include <algorithm>

#include "replay/amend.h"
#include "replay/dependencies.h"

namespace windlass::replay {
namespace {

OrRefusal<std::vector<int>> StepsLike(const std::vector<std::string>& ids,
                                      const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos || std::ranges::count(ids, pattern) > 0) {
    const OrRefusal<std::string> id = ResolveStep(pattern, ids);
    if (const auto* refusal = std::get_if<Refusal>(&id)) return *refusal;
    const auto found = std::ranges::find(ids, std::get<std::string>(id));
    return std::vector{static_cast<int>(found - ids.begin())};
  }
  for (const std::string& whole : {pattern, "*/" + pattern}) {
    std::vector<int> steps;
    for (int i = 0; i < std::ssize(ids); ++i) {
      if (fnmatch(whole.c_str(), ids[i].c_str(), 0) == 0) steps.push_back(i);
    }
    if (!steps.empty()) return steps;
  }
  return Refusal{.why = Why::kNoSuchStep, .step = pattern};
}

}  // namespace

OrRefusal<Selection> MatchSteps(const plan::Plan& plan, const std::vector<std::string>& words) {
  const std::vector<std::string> ids = IdsOf(plan.steps);
  const std::vector<bool> none(ids.size());
  Selection selection{none, none, none};
  for (const std::string& word : words) {
    absl::string_view pattern = word;
    const bool is_id = std::ranges::count(ids, word) > 0;
    const bool upstream = !is_id && absl::ConsumePrefix(&pattern, "+");
    const bool downstream = !is_id && absl::ConsumeSuffix(&pattern, "+");
    OrRefusal<std::vector<int>> found = StepsLike(ids, std::string(pattern));
    if (auto* refusal = std::get_if<Refusal>(&found)) {
      if (refusal->why == Why::kNoSuchStep) refusal->step = word;
      return *refusal;
    }
    auto& steps = std::get<std::vector<int>>(found);
    const int first = steps.front();
    std::erase_if(steps, [&plan](int step) { return !plan.steps[step].enabled; });
    if (steps.empty()) return Refusal{.why = Why::kDisabled, .step = ids[first]};
    for (const int step : steps) {
      selection.named[step] = true;
      if (upstream) selection.with_upstream[step] = true;
      if (downstream) selection.with_downstream[step] = true;
    }
  }
  return selection;
}

std::vector<bool> SelectedSteps(const State& state, const Selection& selection) {
  const Graph graph(state);
  const std::vector<Node>& nodes = graph.nodes();
  const Dependencies dependencies(state, graph, {});
  std::vector<bool> up(nodes.size());
  std::vector<bool> down(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Planned& planned = graph.PlannedOf(nodes[i]);
    down[i] = selection.with_downstream[nodes[i].planned];
    if (!selection.with_upstream[nodes[i].planned]) continue;
    up[i] = true;
    if (nodes[i].part != 0 || planned.kind != StepKind::Cube) continue;
    // A cube that has no partitions yet will need its dimensions too.
    for (size_t j = 0; j < nodes.size(); ++j) {
      const Planned& other = graph.PlannedOf(nodes[j]);
      const auto is_read = [&](const std::string& table) {
        return (state.EffectsOf(planned.id).Of(table) & use::kRead) != 0;
      };
      if (other.kind == StepKind::Dimension &&
          std::ranges::any_of(state.EffectsOf(other.id).With(use::kWrites), is_read)) {
        up[j] = true;
      }
    }
  }
  up = dependencies.WithUpstream(std::move(up));
  down = dependencies.WithDownstream(std::move(down));
  std::vector<bool> selected = selection.named;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (up[i] || down[i]) selected[nodes[i].planned] = true;
  }
  return selected;
}

}  // namespace windlass::replay
