#include "replay/state.h"

namespace windlass::replay {

const StepState* State::Find(std::string_view id) const {
  const auto found = index_.find(id);
  return found == index_.end() ? nullptr : &steps[found->second];
}

const StepState& State::Of(std::string_view id) const {
  static const StepState unknown;
  const StepState* step = Find(id);
  return step == nullptr ? unknown : *step;
}

StepState& State::FindOrAdd(std::string_view id) {
  if (const auto found = index_.find(id); found != index_.end()) return steps[found->second];
  index_.emplace(id, static_cast<int>(steps.size()));
  return steps.emplace_back(StepState{.id = std::string(id)});
}

}  // namespace windlass::replay
