// What to do next. Pure: the caller journals the decision, then acts on it.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plan/plan.h"
#include "replay/agenda.h"
#include "replay/goal.h"
#include "replay/staged.h"
#include "replay/state.h"

namespace windlass::replay {

struct Moment {
  Time now = 0;
  bool stopping = false;  // a signal has come
  bool settled = true;    // the receipts were read on connections that are all still alive
  const StagingRecords* staging = nullptr;  // as the warehouse has them; null for none
};

namespace decision {
struct Settle {};
struct Reset {};
struct FindTarget {};
struct Start {
  int node = 0;  // in the agenda's graph
  // If set, the step does not load its own window. It stages an earlier one for a reader.
  std::optional<Restage> restage;
};
// For an attempt to end, or until a retry is due.
struct Wait {
  Time until = kNever;
};
// Nothing runs until an operator has dealt with these steps in doubt, or, if there are none, with
// the failed load.
struct AskOperator {
  std::vector<std::string> in_doubt;
};
// The running load cannot go on, since it could lose or double rows.
struct Refuse {
  Refusal refusal;
};
struct Done {};
}  // namespace decision

using Decision =
    std::variant<decision::Settle, decision::Reset, decision::FindTarget, schemas::LoadResumedT,
                 schemas::LoadOpenedT, decision::Start, decision::Wait, schemas::LoadEndedT,
                 decision::AskOperator, decision::Refuse, decision::Done>;

// `state` has recorded `plan`. A normal run and a recovery take the same path. A caller whose own
// load has failed, and is not closed, stops asking, or it would be told to resume it.
Decision Next(const plan::Plan& plan, const State& state, const Goal& goal, const Moment& moment,
              Agenda& agenda);

// Bring the goal up to date once the caller has its target, has journaled the opening of a load, or
// has journaled the end of one that it ran. `renewable` is false where the target is to stay.
void NoteTarget(const plan::Plan& plan, Time target, Time now, bool renewable, Goal& goal);
void NoteOpened(const State& state, Goal& goal);
void NoteEnded(const State& state, const Agenda& agenda, Goal& goal);

// Whether the policy lists the error's code, or its SQLSTATE class.
bool IsRetryable(const plan::Retry& policy, std::string_view code);

}  // namespace windlass::replay
