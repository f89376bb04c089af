// What `requeue`, `complete`, `discard`, `forget` and a `was` change, or why they are refused. Each
// takes a state that is settled.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::replay {

// Gives a new token for each receipt that moves.
using DrawToken = std::function<std::int64_t()>;

template <typename Steps>
std::vector<std::string> IdsOf(const Steps& steps) {
  std::vector<std::string> ids;
  ids.reserve(steps.size());
  for (const auto& step : steps) ids.push_back(step.id);
  return ids;
}

// The one id that is `name`, or that ends in "/name".
OrRefusal<std::string> ResolveStep(const std::string& name, const std::vector<std::string>& ids);
// The outline's steps that `names` name, each once, as indexes in the order given.
OrRefusal<std::vector<int>> ResolveSteps(const State& state, const std::vector<std::string>& names);

// The load that `complete` and `discard` act on, or null. A run never resumes a restate.
const Load* LoadToFinish(const State& state);

// The tokens of the work outside a transaction that the journal shows as begun and not ended.
std::set<std::int64_t> TokensCutShort(const State& state);

// With no `names`, every step that needs it. `known_doubts` is TokensCutShort from before settling:
// the operator cannot have looked into a doubt that only settling found. Absent if there is nothing
// to requeue.
OrRefusal<std::optional<Amendment>> Requeue(const State& state,
                                            const std::vector<std::string>& names,
                                            const std::set<std::int64_t>& known_doubts,
                                            const DrawToken& token);

// Has one change: the step's receipt as its own commit would leave it.
OrRefusal<Amendment> Complete(const State& state, const std::string& name, const DrawToken& token);

// Its `steps` skip a window; its other changes only end a doubt. Absent if no load is unfinished.
std::optional<Amendment> Discard(const State& state, const DrawToken& token);
// The steps that depend on those of a discard, have yet to load that time, and do not skip it.
std::vector<std::string> LeftWithoutRows(const State& state, const Amendment& discard);

// Its one step is the id whose receipt goes.
OrRefusal<Amendment> Forget(const plan::Plan& plan, const State& state, const std::string& name);

// Passes receipts on to the steps that name them in `was`. Absent if there is none to pass on.
std::optional<Amendment> FollowRenames(const plan::Plan& plan, const State& state,
                                       const DrawToken& token);
// After FollowRenames: refuses what may be a rename that would load everything twice.
std::optional<Refusal> GuardRenames(const plan::Plan& plan, const State& state);

}  // namespace windlass::replay
