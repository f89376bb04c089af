// Drops old history from the journal.
#pragma once

#include <string>

#include "base/status.h"
#include "base/time.h"
#include "engine/engine.h"

namespace windlass::engine {

// Drops the events from before `before` and frees their space, but never part of a load, nor the
// newest load. The state, coverage, the plan in force and a checkable chain stay. Needs no
// warehouse, and journals nothing if there is nothing to drop. Returns what it did, for people.
absl::StatusOr<std::string> Prune(const Context& context, Time before);

}  // namespace windlass::engine
