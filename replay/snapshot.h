// Snapshots: a cache of the state after some event.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "replay/apply.h"
#include "replay/state.h"

namespace windlass::replay {

// Equal states give equal bytes, so this also compares states.
std::string EncodeSnapshot(const State& state);
// kDataLoss for bytes that are no snapshot.
absl::StatusOr<State> DecodeSnapshot(std::string_view bytes);

// The state after event `number` of a journal::Journal, from the nearest snapshot before it.
template <typename Journal>
absl::StatusOr<State> Restore(const Journal& journal, std::int64_t number) {
  State state;
  WL_ASSIGN(const auto snapshot, journal.SnapshotAt(number));
  if (snapshot) {
    WL_ASSIGN(state, DecodeSnapshot(*snapshot));
  }
  WL_TRY(journal.Read(state.event + 1, number,
                      [&state](const schemas::Event& event) { return Apply(state, event); }));
  return state;
}

}  // namespace windlass::replay
