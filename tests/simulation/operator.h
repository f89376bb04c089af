// The person on call, who gives commands and answers each exit 3 truthfully.
#pragma once

#include <functional>
#include <string>

#include "engine/engine.h"
#include "tests/simulation/universe.h"

namespace windlass::simulation {

class Operator {
 public:
  explicit Operator(Universe& universe) : universe_(universe), dice_(universe.dice) {}

  // From now on no fault strikes, and the operator only does what an exit 3 asks.
  void Calm() { calm_ = true; }

  absl::Status Run(Host& host, const engine::RunOptions& options = {});
  // A run with `--select`, if any step is enabled.
  absl::Status RunSome(Host& host);
  // Deals with the outcome of a run, as far as faults allow.
  void Answer(Host& host, const absl::Status& outcome);
  void Restate(Host& host);
  void Reset(Host& host);
  // Unless the journal is damaged, `verify` must find no fault.
  void Verify(Host& host);

 private:
  using Command = std::function<absl::Status(const engine::Context&)>;
  // Runs the command as a process of its own.
  absl::Status Give(Errand errand, const Command& command);

  absl::Status RunAs(Errand errand, const engine::RunOptions& options);
  void Reconcile(Host& host);
  void NameTargetsIfAsked(const absl::Status& outcome);
  void ResetStaging(Host& host, const absl::Status& outcome);
  void MendNames(Host& host);
  // Completes each command step that has had an effect for which no receipt stands. False if one
  // is left.
  bool AcknowledgeEffects(Host& host);
  void DealWithLoad(Host& host);

  Universe& universe_;
  Dice& dice_;
  bool calm_ = false;
};

}  // namespace windlass::simulation
