// Loading steps from their start again: what `reset` changes or why it is refused, and what
// `reconcile` must find empty.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/amend.h"
#include "replay/settle.h"
#include "replay/staged.h"

namespace windlass::replay {

struct ResetRequest {
  std::vector<std::string> steps;  // ids, or their last parts; none stands for all
  bool force = false;              // go on although some rows may be loaded twice
};

struct Reset {
  std::vector<int> steps;  // indexes into the plan: those named, and those that depend on them
  bool whole = false;      // no step was named
  Amendment amendment;
  StagingRecords records;  // to be written with it
  std::vector<Refusal> warnings;
};

// For the command: its amendment leaves the request in the warehouse, as the receipt kResetId, so
// that it outlives the journal and reaches a standby host. A request that is waiting is added to.
OrRefusal<Reset> AskReset(const plan::Plan& plan, const State& state, const Warehouse& warehouse,
                          const ResetRequest& request, const DrawToken& token);

// For the next run: its amendment takes the steps back to their start, and ends the request. The
// caller empties their targets in the same transaction.
OrRefusal<Reset> CarryOutReset(const plan::Plan& plan, const State& state,
                               const Warehouse& warehouse, const DrawToken& token);

// The steps that `findings` take back to their start, as indexes into the plan.
std::vector<int> RewoundToStart(const plan::Plan& plan, const State& state,
                                const std::vector<Finding>& findings);

// The tables in which a load of the step from its start would add to rows that are there.
std::vector<std::string> TablesToFindEmpty(const plan::Plan& plan, const State& state, int step);

// Whether the step may add rows to tables that nothing names.
bool WritesUnnamedTables(const State& state, const plan::Step& step);

}  // namespace windlass::replay
