// Keeps the steps' effects fresh while loads run, and applies the rules that rest on their records.
#pragma once

#include "engine/effects/day_guard.h"
#include "engine/invocation.h"
#include "replay/next.h"

namespace windlass::engine {

class RunGuard {
 public:
  explicit RunGuard(Invocation& invocation) : invocation_(invocation) {}

  // Call it before acting on `next`, if the receipts are settled and no attempt runs. It may
  // journal new effects, and then returns true: the decision must be made again.
  absl::StatusOr<bool> Before(const replay::Decision& next, const replay::Goal& goal,
                              const replay::Agenda& agenda);

 private:
  absl::Status BeforeLoad(const replay::Goal& goal, bool more_work);
  absl::Status CheckReceipts();
  absl::Status CheckTables(const replay::Goal& goal);
  void WarnOfBounds();

  Invocation& invocation_;
  DayGuard days_{invocation_};
  bool begun_ = false;
  int receipts_checked_ = 0;  // as EffectsKeeper::loads
  bool tables_checked_ = false;
  bool bounds_checked_ = false;
};

}  // namespace windlass::engine
