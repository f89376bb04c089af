// A forgotten step's rows stay in its tables. So its effects record stays too, marked as forgotten,
// until the step comes back or a reset empties them.
#pragma once

#include <optional>
#include <string>

#include "engine/invocation.h"
#include "replay/reset.h"

namespace windlass::engine {

// The record that `forget` leaves of the step. Absent if it has left no rows that could matter.
std::optional<EffectsRecord> RecordOfForgotten(Invocation& invocation, const std::string& id);

// If the reset empties such rows: BadInput where its steps start too late to load them again, short
// of `force`, and else a warning.
absl::Status GuardForgottenRows(Invocation& invocation, const replay::Reset& reset, bool force);

// In the reset's transaction: takes the tables that it empties out of those records.
absl::Status DropForgottenRows(Invocation& invocation, const replay::Reset& reset);

}  // namespace windlass::engine
