// What a process was asked for, and how far it has come.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "schemas/journal_generated.h"

namespace windlass::replay {

struct Goal {
  enum class Kind { kLoad, kPrepare, kRestate };
  Kind kind = Kind::kLoad;
  schemas::Mode mode = schemas::Mode::Incremental;
  std::optional<Time> target;      // for kLoad, once FindTarget has been answered
  std::vector<std::string> steps;  // for kRestate, with `range`
  Window range;
  bool recovered = false;  // it has resumed a load
  bool opened = false;     // it has opened one

  // The rest is for kLoad.
  std::vector<bool> selected;      // by step; empty stands for all
  std::int64_t began = 0;          // the journal's last event before it
  std::set<std::string> given_up;  // these have failed, or could not start, in one of its loads
  bool idled = false;              // it has opened a load without new time
  // While steps catch up to `first_target`, a new target keeps the others fresh. It is due at
  // `renew_at`, if such a step has had a load since the last.
  Time first_target = 0;
  Time renew_at = kNever;
  bool caught_up_some = false;

  bool Selects(int step) const { return selected.empty() || selected[step]; }
};

}  // namespace windlass::replay
