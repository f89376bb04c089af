// Which steps are behind, since when, and why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "replay/graph.h"
#include "replay/state.h"

namespace windlass::replay {

enum class Lag : std::uint8_t {
  kNone,  // it is level with the foremost step, or disabled
  kFailed,
  kInDoubt,
  kHeldBack,     // by a step that is failed, in doubt or not selected
  kBoundary,     // it waits for its own `align`, or for that of a step which it depends on
  kNotSelected,  // the newest load's `--select` left it out
  kCatchingUp,   // nothing holds it back, and the next run takes it on
};

struct Standing {
  Lag why = Lag::kNone;
  bool behind = false;  // false for kNone and kBoundary
  // When it, or `cause`, first failed. Otherwise its last commit, or 0 if none is known.
  Time since = 0;
  std::string by;  // the step that it waits for itself, if there is one
  // What is the matter with `cause`, the step at the end of that chain, which may be this one.
  Lag root = Lag::kNone;
  std::string cause;
  // How far it could be if no step had failed or were left out. Absent without a watermark.
  std::optional<Time> reachable;
};

// One for each node of the Graph, which is the order of Describe. Steps are held against the
// foremost one. `reachable` is for `up_to`, if that is given: a daily step's is its last midnight.
std::vector<Standing> Standings(const State& state, std::optional<Time> up_to = {});

// When the step, which is failed or in doubt, began to be.
Time FailingSince(const State& state, const StepState& step);

// "failed", "in_doubt", "held_back", "boundary", "not_selected", "catching_up"; empty for kNone.
std::string_view Name(Lag lag);

// A clause that follows the step's id: "waits for `fact/feed`, which has failed". Empty for kNone.
std::string Explain(const Standing& standing);

}  // namespace windlass::replay
