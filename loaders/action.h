// The code behind one kind of action.
#pragma once

#include <memory>
#include <string>

#include "loaders/loader.h"

namespace windlass::sql {
class EffectsFinder;  // sql/effects/finder.h
}

namespace windlass::loaders {

// What an operator's `complete` vouches for.
struct ByHand {
  std::int64_t load = 0;
  Time since = 0;      // when the step was last tried; the operator may not know of later input
  bool force = false;  // the operator vouches for that too
};

struct ActionCode {
  // Makes the loader of the step's action, without I/O. BadInput, naming the place, for a step that
  // cannot run. The plan outlives the loader.
  absl::StatusOr<std::unique_ptr<Loader>> (*make)(const plan::Plan& plan, const plan::Step& step,
                                                  const Functions& functions) = nullptr;
  // The loader runs the step's `clear` and checks itself.
  bool runs_whole_step = false;

  // For `complete`, in its transaction: records the input that the operator has loaded in the
  // step's place, and returns lines that say so. BadInput if it cannot tell which that is.
  absl::StatusOr<std::string> (*complete)(const plan::Plan& plan, const plan::Step& step,
                                          const ByHand& by_hand,
                                          database::Connection& warehouse) = nullptr;

  // Before a `reset` of the step: a warning of input that cannot be loaded again, or nothing.
  absl::StatusOr<std::string> (*lost_by_reset)(const plan::Plan& plan, const plan::Step& step,
                                               database::Connection& warehouse) = nullptr;

  // The rest is for an action that keeps records of its own in the warehouse. Each runs in the open
  // transaction. It is called whether or not the plan has such a step now, so it must do nothing
  // where it has no record.

  // For `reset`, after the targets are emptied. Of the steps with a watermark, `plan` has only
  // those that start again.
  absl::Status (*reset)(const plan::Plan& plan, database::Connection& warehouse) = nullptr;
  // For `forget`: drops what was made or recorded for the step.
  absl::Status (*forget)(const plan::Plan& plan, const std::string& step,
                         database::Connection& warehouse) = nullptr;
  // For `was`: the records of step `from` pass to step `to`.
  absl::Status (*rename)(const plan::Plan& plan, const std::string& from, const std::string& to,
                         database::Connection& warehouse) = nullptr;

  // Adds the tables that Traits::into and Traits::scripts do not show. `warehouse` is outside any
  // transaction, and null until it has windlass's tables. An action without `into` is also watched
  // as it runs, where the database can, so that cubes hear of just what it changed.
  absl::Status (*effects)(const plan::Plan& plan, const plan::Step& step,
                          database::Connection* warehouse, sql::EffectsFinder& finder) = nullptr;
};

// Each action's folder specialises this for its type in plan::Action. The engine calls it for all
// of those types, so an action without code does not link.
template <typename Action>
ActionCode CodeOf();

}  // namespace windlass::loaders
