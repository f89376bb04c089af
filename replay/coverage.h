// Keeps a step's coverage in line with its receipt.
#pragma once

#include <cstdint>

#include "replay/state.h"

namespace windlass::replay {

// Whether every load since the step's newest span, up to this one, has had nothing for the step.
bool GoesOnFrom(const StepState& step, std::int64_t load);

// Adds the span, unless it is empty. A Loaded span merges with the one before it if that was
// loaded last in `previous_load`, so coverage grows with what is unusual, not with history.
void AddCoverage(StepState& step, schemas::CoverageT span, std::int64_t previous_load);

// Drops what lies past `receipt`, to which the step is about to go back.
void TrimCoverage(StepState& step, const Receipt& receipt);

}  // namespace windlass::replay
