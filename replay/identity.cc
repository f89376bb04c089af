#include "replay/identity.h"

#include <algorithm>
#include <numeric>

namespace windlass::replay {
namespace {

std::string_view StoredPhase(std::string_view id) { return id.substr(0, id.find('/')); }

Identity StoredIdentity(std::string_view id) {
  const std::string_view phase = StoredPhase(id);
  if (phase == "setup") return {StepKind::Setup, id};
  if (phase == "dimension") return {StepKind::Dimension, id};
  if (phase != "cube") return {.planned_id = id, .model = phase == "model"};
  const bool partition = id.find('/') != id.rfind('/');
  return {StepKind::Cube, partition ? id.substr(0, id.rfind('/')) : id, partition};
}

auto IdAt(const Outline& outline) {
  return [&outline](int index) -> std::string_view { return outline.steps[index].id; };
}

}  // namespace

StepKind KindOf(const plan::Step& step) {
  if (step.has_watermark()) return StepKind::Windowed;
  if (step.phase == plan::Phase::kSetup) return StepKind::Setup;
  if (step.phase == plan::Phase::kDimension) return StepKind::Dimension;
  return step.traits().partitioned ? StepKind::Cube : StepKind::VirtualCube;
}

const Planned* FindPlanned(const Outline& outline, std::string_view id) {
  const auto found = std::ranges::lower_bound(outline.by_id, id, {}, IdAt(outline));
  return found != outline.by_id.end() && outline.steps[*found].id == id ? &outline.steps[*found]
                                                                        : nullptr;
}

Identity Identify(const Outline& outline, std::string_view id) {
  if (const Planned* planned = FindPlanned(outline, id)) {
    return {.kind = planned->kind, .planned_id = id, .model = planned->model};
  }
  const std::string_view parent = id.substr(0, id.rfind('/'));
  if (const Planned* cube = FindPlanned(outline, parent);
      cube != nullptr && cube->kind == StepKind::Cube) {
    return {StepKind::Cube, parent, true};
  }
  return StoredIdentity(id);
}

void IndexOutline(Outline& outline) {
  for (Planned& planned : outline.steps) {
    if (planned.phase.empty()) planned.phase = StoredPhase(planned.id);
  }
  outline.by_id.resize(outline.steps.size());
  std::iota(outline.by_id.begin(), outline.by_id.end(), 0);
  std::ranges::sort(outline.by_id, {}, IdAt(outline));
}

}  // namespace windlass::replay
