// Calls the code of each kind of action; see loaders/action.h.
#pragma once

#include <memory>
#include <string>

#include "loaders/action.h"

namespace windlass::engine {

// Makes the loader of the step's `clear`, action and checks, without I/O. BadInput, naming the
// place, for SQL that controls transactions or binds an unknown name, and for what this kind of
// warehouse cannot do. The plan outlives the loader.
absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                            const plan::Step& step,
                                                            const loaders::Functions& functions);

// As loaders::ActionCode::effects.
absl::Status AddActionEffects(const plan::Plan& plan, const plan::Step& step,
                              database::Connection* warehouse, sql::EffectsFinder& finder);

// As loaders::ActionCode::lost_by_reset.
absl::StatusOr<std::string> LostByReset(const plan::Plan& plan, const plan::Step& step,
                                        database::Connection& warehouse);

// The rest runs in the open transaction.

// For `reset`: empties the targets, and clears what the actions have recorded of them.
absl::Status ResetTables(const plan::Plan& plan, database::Connection& warehouse);

// For `complete`: as ActionCode::complete.
absl::StatusOr<std::string> NoteDoneByHand(const plan::Plan& plan, const plan::Step& step,
                                           const loaders::ByHand& by_hand,
                                           database::Connection& warehouse);

// For `forget`: drops what windlass made or recorded for the step.
absl::Status ForgetRecords(const plan::Plan& plan, const std::string& step,
                           database::Connection& warehouse);

// For a step that starts again without a `reset`: drops its own action's record of what it has
// read.
bool RecordsItsInput(const plan::Step& step);
absl::Status ForgetInput(const plan::Plan& plan, const plan::Step& step,
                         database::Connection& warehouse);

// For `was`: what is recorded for step `from` passes to step `to`.
absl::Status RenameRecords(const plan::Plan& plan, const std::string& from, const std::string& to,
                           database::Connection& warehouse);

}  // namespace windlass::engine
