// How an event changes the state. Pure: no I/O and no clock.
#pragma once

#include "base/status.h"
#include "replay/state.h"

namespace windlass::replay {

// kDataLoss for an event that cannot follow from `state`, which is then of no further use.
absl::Status Apply(State& state, const schemas::Event& event);

// The process that wrote the last event has died: what it was running is interrupted. Readers call
// this when nobody holds the lock; the next RunStarted has the same effect.
void Abandon(State& state);

}  // namespace windlass::replay
