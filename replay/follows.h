// How far the plans in `follows` let a plan load.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/receipt.h"
#include "plan/plan.h"
#include "replay/state.h"
#include "schemas/journal_generated.h"

namespace windlass::replay {

// What a plan leaves in the warehouse for those that follow it.
struct Roster {
  std::vector<std::string> follows;
  std::map<std::string, Time> starts;          // of its enabled steps that have a watermark
  std::vector<std::string> disabled;           // the other steps that have one
  std::map<std::string, std::string> reports;  // the table of each enabled dimension and cube
};
using Rosters = std::map<std::string, Roster>;  // by plan

Roster RosterOf(const plan::Plan& plan);

// The plans on a way from `plan` back to itself, with it at both ends; empty if there is none.
std::vector<std::string> FindCircle(const plan::Plan& plan, const Rosters& rosters);

// The step that is furthest behind in the plans of `follows`, or else the first of them that
// has no roster. `receipts` are by plan and step. Its `plan` is empty if none has such a step.
schemas::FollowedT FurthestBehind(
    const std::vector<std::string>& follows, const Rosters& rosters,
    const std::map<std::string, std::map<std::string, Receipt>>& receipts);

// A dimension or a cube of another plan that an enabled step of this one reads, and that has not
// run since that plan last loaded; empty if there is none. No watermark says what it lacks.
std::string StaleReport(const State& state, const Roster& roster,
                        const std::map<std::string, Receipt>& receipts);

// `until`, lowered to what `followed` allows. Behind a plan that has never run, no step loads time.
std::optional<Time> UntilFollowed(const plan::Plan& plan, const schemas::FollowedT& followed,
                                  std::optional<Time> until);

}  // namespace windlass::replay
