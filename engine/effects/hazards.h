// Finds the uses of a table that matter only where steps go at different paces. They depend on what
// the other steps do.
#pragma once

#include <span>

#include "engine/effects/keeper.h"

namespace windlass::engine {

// Adds them to the effects that were found for each step of the plan.
void NoteHazards(const plan::Plan& plan, const sql::Catalog& catalog,
                 std::span<EffectsKeeper::Step> steps);

// The same for use::kMayMake. `catalog` is the warehouse's own.
void NoteAwaitedTables(const plan::Plan& plan, const replay::State& state,
                       const sql::Catalog& catalog, std::span<EffectsKeeper::Step> steps);

}  // namespace windlass::engine
