#include "tests/real_sql/design.h"

#include <algorithm>

namespace windlass::real_sql {

std::vector<Step> Design::StepsOf(const Node& node) const {
  const bool projects = node.writers == Writers::kProjects;
  const int count = node.writers == Writers::kOne ? 1 : 2;
  std::vector<Step> steps;
  steps.reserve(count);
  for (int i = 0; i < count; ++i) {
    const Entry& entry = node.entries[projects ? 0 : i];
    steps.push_back(
        {.node = node.number,
         .entry = projects ? 0 : i,
         .plan = node.writers == Writers::kTwoPlans ? i : 0,
         .id = projects ? fmt::format("metadata/{}/{}", kProjects[i], entry.name)
                        : "fact/" + entry.name,
         .parity = count == 1 ? -1 : i,
         .planned = !entry.removed,
         .enabled = !entry.removed && entry.enabled && (!projects || project_enabled[i])});
  }
  // A step is disabled together with those that its `after` names.
  for (Step& step : steps) {
    if (node.input < 0 || EntryOf(step).after != After::kInput) continue;
    const std::vector<Step> awaited = StepsOf(nodes[node.input]);
    step.enabled &= nodes[node.input].writers == Writers::kProjects
                        ? std::ranges::any_of(awaited, &Step::enabled)
                        : std::ranges::all_of(awaited, &Step::enabled);
  }
  return steps;
}

std::vector<Step> Design::Steps() const {
  std::vector<Step> steps;
  for (const Node& node : nodes) std::ranges::move(StepsOf(node), std::back_inserter(steps));
  return steps;
}

bool Design::HasPlan(int plan) const {
  return plan == 0 || std::ranges::any_of(nodes, [plan](const Node& node) {
           return node.writers == Writers::kTwoPlans ||
                  std::ranges::count(node.cubes, plan, &Cube::plan) > 0;
         });
}

bool Design::HasProjects() const {
  return std::ranges::count(nodes, Writers::kProjects, &Node::writers) > 0;
}

bool Design::HasReaders(const Node& node) const {
  return std::ranges::count(nodes, node.number, &Node::input) > 0;
}

}  // namespace windlass::real_sql
