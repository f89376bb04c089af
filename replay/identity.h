// What kind of step an id stands for.
#pragma once

#include <string_view>

#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::replay {

inline bool IsReport(StepKind kind) {
  return kind == StepKind::Dimension || kind == StepKind::Cube || kind == StepKind::VirtualCube;
}

StepKind KindOf(const plan::Step& step);

struct Identity {
  StepKind kind = StepKind::Windowed;  // for a partition, its cube's
  std::string_view planned_id;         // likewise; it points into the id
  bool partition = false;
  bool model = false;

  // A dimension, a cube or a partition.
  bool report() const { return IsReport(kind); }
};

// The outline says. Of a step that it lacks, such as one that has left the plan, only the receipt's
// id may be left, and the answer comes from how docs/format.md spells ids.
Identity Identify(const Outline& outline, std::string_view id);

// Null if the outline has no step of this id.
const Planned* FindPlanned(const Outline& outline, std::string_view id);

// Fills Outline::by_id, and the phase of steps that were recorded before it was stored.
void IndexOutline(Outline& outline);

}  // namespace windlass::replay
