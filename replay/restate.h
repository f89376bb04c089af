// What `restate` runs again, or why it is refused.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/amend.h"
#include "replay/next.h"
#include "replay/staged.h"

namespace windlass::replay {

struct RestateRequest {
  std::vector<std::string> steps;  // ids, or their last parts
  Time from = 0;
  std::optional<Time> to;   // by default the steps' lowest watermark
  bool restart = false;     // begin at `from` even if an earlier restate from there was cut short
  bool downstream = false;  // also restate the steps that depend on them
  bool force = false;       // go on although some rows may be loaded twice
};

struct Restatement {
  // To be pursued in turn. The first has every step and the whole range, widened to `align`. The
  // others take steps whose later windows replace rows on to their watermarks, so that the newest
  // version of each row is written last.
  std::vector<Goal> goals;
  bool widened = false;
  // Sets how far each step counts as restated already; absent if the receipts say so.
  std::optional<Amendment> progress;
  std::optional<Time> resumes_at;
  std::vector<std::string> stale;  // the steps that depend on these, and have loaded that time
  std::vector<Refusal> warnings;
};

// `state` is settled, and has recorded `plan`.
OrRefusal<Restatement> Restate(const plan::Plan& plan, const State& state,
                               const Warehouse& warehouse, const RestateRequest& request,
                               const DrawToken& token);

// The steps whose restate was cut short before a step that depends on them had followed.
std::vector<Refusal> RestatedApart(const plan::Plan& plan, const State& state);

// Clears the receipts' record of how far a restate has come. Absent if they have none.
std::optional<Amendment> EndRestate(const State& state, const std::vector<std::string>& steps,
                                    const DrawToken& token);

}  // namespace windlass::replay
