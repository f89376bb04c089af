#include "audit/graph.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace windlass::audit {
namespace {

// A wait for all steps before a barrier is drawn from those of them that no other one waits for.
std::vector<std::pair<int, int>> Arrows(const plan::Plan& plan) {
  const int count = static_cast<int>(plan.steps.size());
  std::map<int, std::vector<int>> behind;
  for (int i = 0; i < count; ++i) behind[plan.steps[i].barrier].push_back(i);
  std::vector<std::pair<int, int>> arrows;
  std::set<int> last;
  std::vector<bool> awaited(count);
  for (int i = 0; i < count; ++i) {
    for (const int waiting : behind[i]) {
      if (!plan.steps[waiting].after.empty()) continue;
      for (const int before : last) arrows.emplace_back(before, waiting);
    }
    const plan::Step& step = plan.steps[i];
    last.erase(last.begin(), last.lower_bound(step.barrier));
    for (const int before : step.after) {
      arrows.emplace_back(before, i);
      last.erase(before);
      awaited[before] = true;
    }
    if (!awaited[i]) last.insert(i);
  }
  std::ranges::sort(arrows);
  return arrows;
}

}  // namespace

std::string Graphviz(const plan::Plan& plan) {
  const auto quoted = [](const std::string& text) {
    return '"' + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"';
  };
  std::string text = fmt::format("digraph {} {{\n  node [shape=box];\n", quoted(plan.name));
  for (const plan::Step& step : plan.steps) {
    text += fmt::format("  {}{};\n", quoted(step.id), step.enabled ? "" : " [style=dashed]");
  }
  for (const auto& [from, to] : Arrows(plan)) {
    text += fmt::format("  {} -> {};\n", quoted(plan.steps[from].id), quoted(plan.steps[to].id));
  }
  return text + "}\n";
}

std::string Mermaid(const plan::Plan& plan) {
  std::string text = "flowchart TD\n";
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const std::string label = absl::StrReplaceAll(plan.steps[i].id, {{"#", "#35;"},
                                                                     {"\"", "#34;"},
                                                                     {"<", "#60;"},
                                                                     {">", "#62;"},
                                                                     {"&", "#38;"},
                                                                     {"`", "#96;"}});
    text += fmt::format("  s{}[\"{}\"]\n", i, label);
    if (!plan.steps[i].enabled) text += fmt::format("  style s{} stroke-dasharray: 4 4\n", i);
  }
  for (const auto& [from, to] : Arrows(plan)) text += fmt::format("  s{} --> s{}\n", from, to);
  return text;
}

}  // namespace windlass::audit
