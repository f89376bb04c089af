#include "plan/plan.h"

#include <array>

#include "plan/action_kind.h"
#include "plan/rules.h"

namespace windlass::plan {

std::string_view PhaseName(Phase phase) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"setup", "mirror", "configuration", "metadata", "fact",
                                       "model", "procedure", "dimension", "cube"});
  return kNames.at(static_cast<size_t>(phase));
}

std::string Step::RuledTable() const {
  if (into() != nullptr) return into()->table;
  if (!traits().builds.empty()) return std::string(traits().builds);
  if (phase == Phase::kDimension) return name;
  return targets.size() == 1 ? targets.front() : "";
}

std::string Definition(const Step& step) {
  Description description;
  description.Scripts("clear", step.clear);
  description.Add(step.action);
  description.Scripts("check", step.checks);
  if (step.rules) description.text += DescribeRules(*step.rules);
  if (step.warns_on_check) description.Line("on_check", "warn");
  return std::move(description.text);
}

}  // namespace windlass::plan
