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

const Effects& State::EffectsOf(std::string_view id) const {
  static const Effects unknown{.binds_window = true, .reads_unknown = true, .writes_unknown = true};
  const auto found = effects.find(id);
  return found == effects.end() ? unknown : found->second;
}

StepState& State::FindOrAdd(std::string_view id) {
  if (const auto found = index_.find(id); found != index_.end()) return steps[found->second];
  index_.emplace(id, static_cast<int>(steps.size()));
  return steps.emplace_back(StepState{.id = std::string(id)});
}

}  // namespace windlass::replay
