// Warnings about a plan that will run, though perhaps not as its author expects.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/invocation.h"
#include "plan/plan.h"
#include "replay/staged.h"
#include "replay/state.h"

namespace windlass::engine {

// BadInput for a plan in which a staging table cannot give its readers their window.
absl::Status RefuseBadStaging(const plan::Plan& plan, const replay::State& state);
// For staging tables that may be right although they hold other rows, and for half-done restates.
std::vector<std::string> StagingWarnings(const plan::Plan& plan, const replay::State& state,
                                         const replay::StagingRecords& records);

// For the load just opened or resumed: steps that will read a table which lacks rows of that time.
// It leaves out the steps in `warned`, and adds the others.
void WarnOfMissingInputs(const plan::Plan& plan, const replay::State& state,
                         std::set<std::string>& warned);

// Says once for each reader why a step runs out of turn.
void LogRestaging(const plan::Plan& plan, const replay::Restage& restage,
                  std::set<int>& readers_logged);

// For the load just opened: steps that load behind the watermarks of steps that wait for them.
// Returns whether there are any.
bool WarnOfLoadingBehind(const replay::State& state);

void WarnOfChangedSetup(const replay::State& state);

// What a run and a dry run say once they have settled. Ends in RefuseBadStaging.
absl::Status ReviewPlan(Invocation& invocation);

}  // namespace windlass::engine
