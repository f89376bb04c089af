// What a run says, or refuses, about models.
#pragma once

#include <string>
#include <vector>

#include "engine/invocation.h"
#include "engine/run/attempt.h"

namespace windlass::engine {

// Warns of IdleSelects and MissedInputs. BadInput if the warehouse shows that a model reads another
// which it does not wait for, or names another in the schema which that one has left. Call it
// once the receipts are settled.
absl::Status ReviewModels(Invocation& invocation);

// At the end of a run: warns of each model whose old rows came from other SQL.
void WarnOfOldRows(const plan::Plan& plan, const replay::State& state, const Loaders& loaders);

// One warning for each SQL step that only selects rows, and so builds nothing.
std::vector<std::string> IdleSelects(const plan::Plan& plan);

}  // namespace windlass::engine
