#include <algorithm>
#include <map>

#include "audit/load.h"

namespace windlass::audit {
namespace {

using Group = std::vector<const StepResult*>;

LastUpdate RowOf(const std::string& name, const Group& group, const replay::Load& load) {
  const auto undone = std::ranges::find_if(group, [](const StepResult* step) {
    return step->state != replay::StepStatus::Completed &&
           step->state != replay::StepStatus::Disabled;
  });
  LastUpdate row{.project = name,
                 .item = static_cast<int>(undone - group.begin()),
                 .window = {load.window_begin, load.window_end},
                 .done = undone == group.end()};
  std::optional<Time> ended;
  for (const StepResult* step : group) {
    const std::optional<Time> began = step->started ? step->started : step->ended;
    if (began) row.process_begin = std::min(*began, row.process_begin.value_or(kNever));
    ended = std::max(ended, step->ended);
  }
  if (row.done) {
    // A group with nothing to do was done when the load began.
    row.process_begin = row.process_begin.value_or(load.started);
    row.process_end = ended.value_or(load.started);
  }
  return row;
}

}  // namespace

std::vector<LastUpdate> LastUpdates(const LoadDetail& detail) {
  Group facts;
  Group configuration;
  std::map<std::string, Group> projects;
  bool rewound = false;
  for (const StepResult& step : detail.steps) {
    rewound = rewound || step.state == replay::StepStatus::Queued;
    const replay::Planned* planned = detail.plan->Find(step.id);
    if (planned == nullptr) continue;
    if (planned->phase == "fact") facts.push_back(&step);
    if (planned->phase == "configuration") configuration.push_back(&step);
    if (planned->phase == "metadata") projects[step.project].push_back(&step);
  }

  const replay::Load& load = detail.load;
  LastUpdate whole = RowOf("*", facts, load);
  whole.done = load.state == replay::LoadStatus::Completed && !rewound;
  whole.process_begin = load.started;
  whole.process_end = whole.done ? std::optional(load.ended) : std::nullopt;
  std::vector<LastUpdate> rows = {whole, RowOf("CONFIGURATION", configuration, load)};
  for (const std::string& project : detail.plan->outline.projects) {
    rows.push_back(RowOf(project, projects[project], load));
  }
  return rows;
}

}  // namespace windlass::audit
