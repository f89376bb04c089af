// Warns of readers that may not find their window in a table which is no staging table.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plan/plan.h"
#include "replay/staging.h"
#include "replay/state.h"

namespace windlass::engine {

// The steps that read a table for their window, and do not wait for a step that adds those rows.
std::vector<std::string> UnawaitedInputs(const replay::Staging& staging,
                                         const replay::State& state);

// For the newest load, as step and warning: the steps that append whatever they find in a table,
// although a step that changes it by the window has gone on to later windows.
std::vector<std::pair<std::string, std::string>> PassedInputs(const plan::Plan& plan,
                                                              const replay::State& state);

// In the same way, the steps that upsert into a table in which another has upserted later time.
std::vector<std::pair<std::string, std::string>> PassedUpserts(const plan::Plan& plan,
                                                               const replay::State& state);

// In the same way, the steps that read a table which is filled for a whole window more, and that
// would have found other rows in time: snapshots, histories, and readers of rows that are upserted.
std::vector<std::pair<std::string, std::string>> LateSnapshots(const plan::Plan& plan,
                                                               const replay::State& state);

}  // namespace windlass::engine
