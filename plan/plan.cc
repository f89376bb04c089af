#include "plan/plan.h"

#include <array>

#include "plan/action_kind.h"

namespace windlass::plan {

std::string_view PhaseName(Phase phase) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"setup", "mirror", "configuration", "metadata", "fact", "procedure", "dimension", "cube"});
  return kNames.at(static_cast<size_t>(phase));
}

std::string Definition(const Step& step) {
  Description description;
  description.Scripts("clear", step.clear);
  description.Add(step.action);
  description.Scripts("check", step.checks);
  return std::move(description.text);
}

}  // namespace windlass::plan
