// The invariants. Each function returns, or reports a Violation. They judge by what the simulated
// warehouse and commands really did, and as soon as it happens.
#pragma once

#include <string>

#include "base/scalar.h"
#include "replay/state.h"
#include "tests/simulation/universe.h"

namespace windlass::simulation {

Window BoundWindow(const Bindings& bindings);
// The receipt's, else the draft's start.
Time WatermarkOf(const Universe& universe, int draft);
// An enabled reader that has yet to read the window in this staging table, or -1.
int UnreadBy(const Universe& universe, const plan::Plan& plan, int staging);

// The receipts that a COMMIT would store are in the journal, and on disk.
void CheckBeforeSending(const Transaction& transaction);
// Counters only grow, only `discard` makes gaps, a step comes after those that it waits for or
// depends on, new time is within `align`, `follows` and `--select`, a
// staging table holds exactly its reader's window and keeps it until that is read, a reset takes
// the steps that depend on it, and a setup step runs once.
void CheckBeforeCommit(const Universe& universe, const Transaction& transaction);
// Whether order alone may have no say in the errand's newest load.
bool GoesApart(const Errand& errand);
// From its start to its watermark, the step's rows and gaps cover every moment once.
void CheckTiling(Universe& universe, const std::string& step);
// All before it is durable, and it runs neither beside nor, without an operator's word, after
// another run for its window.
void CheckBeforeCommand(Universe& universe, const Errand& errand, const Execution& execution);
// After a run that ended well and alone: the reports have seen all facts.
void CheckReports(const Universe& universe);

// The rest judges the journal.

// A load's window is within its bounds and never changes, and a completed load is durable.
void CheckEvent(Universe& universe, const Errand& errand, const schemas::Event& event);
// The state as `status` would read it; nothing if the journal is damaged.
std::optional<replay::State> ReadState(const Host& host);
// After a run that ended well and alone: the journal's receipts and coverage are the warehouse's.
void CheckAgreement(const Universe& universe, const replay::State& state);
// Replay from the newest snapshot equals replay from the first event.
void CheckReplay(const Host& host);

}  // namespace windlass::simulation
