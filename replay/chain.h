// Which steps may be sent to the warehouse in one round trip, each as its own transaction.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "plan/plan.h"
#include "replay/agenda.h"
#include "replay/staged.h"

namespace windlass::replay {

// The node that Next has just picked, and then those that it would pick in turn if each succeeded:
// at most `longest` in all. Nothing else runs. `is_whole` says whether all statements of a step's
// transaction are known beforehand.
//
// Each uses the load's token, so settling knows its commit although its start is journaled only
// once the one before it has ended.
std::vector<int> ChainFrom(const plan::Plan& plan, const State& state,
                           const StagingRecords& records, Agenda& agenda, int picked,
                           size_t longest, const std::function<bool(int step)>& is_whole);

}  // namespace windlass::replay
