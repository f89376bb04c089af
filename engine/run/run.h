// What a run and a dry run share.
#pragma once

#include <optional>

#include "engine/engine.h"
#include "replay/next.h"
#include "replay/selection.h"

namespace windlass::engine {

// Refuses an `--until` after `now`.
absl::StatusOr<replay::Goal> GoalOf(const RunOptions& options, Time now);

// Refuses a word of `--select` that matches no enabled step. Absent without `--select`.
absl::StatusOr<std::optional<replay::Selection>> SelectionOf(const plan::Plan& plan,
                                                             const RunOptions& options);

// For a goal that needs no further load: warns of the selected steps that others hold back.
void WarnOfHeldSelection(const plan::Plan& plan, const replay::State& state,
                         const replay::Goal& goal, const replay::StagingRecords& records);

}  // namespace windlass::engine
