// All that the journal's events add up to. Only Apply changes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/effects.h"
#include "base/receipt.h"
#include "base/status.h"
#include "base/time.h"
#include "schemas/journal_generated.h"

namespace windlass::replay {

using schemas::LoadKind;
using schemas::LoadStatus;
using schemas::StepKind;
using schemas::StepStatus;
using Planned = schemas::PlannedStepT;
using Load = schemas::LoadT;

// The id of the receipt that stands for a `reset` asked for and not yet done.
inline constexpr std::string_view kResetId = "reset";

struct StepState {
  std::string id;

  // What the warehouse holds, as far as the journal knows.
  Receipt receipt;
  // A move that was sent, or may have been, and whose fate is not known.
  std::optional<Receipt> proposed;
  bool work_ended = false;           // `proposed` records work that has ended outside a transaction
  std::int64_t highest_counter = 0;  // proposed or seen
  // The newest receipt known to be durable. To find an older one is no accident of a crash.
  std::int64_t durable_counter = 0;
  std::int64_t durable_token = 0;

  // The newest load in which it was tried, and how it stands there. Describe, in view.h, adds what
  // follows from other steps: `stopped`, `disabled`, and an empty window.
  std::int64_t load = 0;
  StepStatus status = StepStatus::Queued;
  int attempts = 0;
  int retries = 0;  // since the load was opened or resumed
  Time retry_at = 0;
  int sequence = 0;  // the last that ran, or the one that failed
  std::optional<schemas::FailureT> failure;
  std::string warning;  // of its last commit: the checks that failed without failing it

  Time started = 0;  // of the newest attempt
  Time ended = 0;
  Time last_successful = 0;
  std::int64_t completed_event = 0;
  // The newest attempt has no outcome of its own, and no receipt shows that it committed.
  bool cut_short = false;
  std::int64_t sat_out = 0;  // the newest load that was opened while it was disabled

  // Set where a load is closed without it: the end of the window that it still owes, and since when
  // it has failed. Both are 0 once it has made up for that.
  Time tried_to = 0;
  Time failing_since = 0;
  std::int64_t passed_over = 0;  // see GoesOnFrom in coverage.h

  std::vector<schemas::CoverageT> coverage;  // since the last reset, oldest first
};

struct Amendment {
  struct Change {
    std::string step;
    Receipt receipt;
    std::string was;
  };
  schemas::Action action = schemas::Action::Requeue;
  std::string user;
  std::string host;
  std::string reason;
  std::int64_t load = 0;
  std::vector<std::string> steps;
  std::vector<Change> changes;
  std::string note;
};

// The plan's newest version, without the steps' definitions.
struct Outline {
  std::string digest;
  std::vector<std::string> projects;
  bool isolate = false;
  std::vector<Planned> steps;  // as plan::Plan::steps, index for index
  std::vector<int> by_id;      // their indexes, sorted by id
};

struct State {
  std::int64_t event = 0;  // the last one applied
  Time time = 0;           // of that event
  schemas::WarehouseBoundT binding;
  std::shared_ptr<const Outline> outline = std::make_shared<Outline>();
  std::int64_t plan_event = 0;

  std::optional<Load> load;     // the newest
  std::int64_t load_token = 0;  // since it was last opened or resumed
  std::int64_t highest_load = 0;
  std::int64_t previous_window_load = 0;  // the regular or catch-up load before the newest
  // The last event at which facts may have changed. Reports prepared before it are stale.
  std::int64_t data_event = 0;

  // Every step that was ever tried, sat out or had a receipt, in order of first appearance.
  std::vector<StepState> steps;
  std::optional<Amendment> amendment;  // started, and of unknown fate

  // By step, as last found. A step that has left the plan keeps its own.
  std::map<std::string, Effects, std::less<>> effects;

  // An attempt lost its connection or its receipt: nothing may start before the next settling.
  bool unsettled = false;
  // Steps stand at windows other than the unfinished load's, so that it must give way to new loads.
  bool overtaken = false;

  std::string command;  // of the process that holds or last held the lock; empty once it has ended
  std::optional<schemas::RunT> last_run;
  schemas::FollowedT followed;  // as of the last run that looked for its target

  // Null for a step that the journal has never heard of.
  const StepState* Find(std::string_view id) const;
  // Never null: an unknown step is queued and has no receipt.
  const StepState& Of(std::string_view id) const;
  StepState& FindOrAdd(std::string_view id);
  // Reads and writes are unknown for a step whose effects were never found.
  const Effects& EffectsOf(std::string_view id) const;

  // The newest load, if a run would resume it or has to close it.
  const Load* unfinished() const { return load && !load->closed ? &*load : nullptr; }

  // For the Agenda, and no part of a snapshot: counts the events that may change which steps are
  // due, other than by running one.
  std::int64_t revision = 0;

 private:
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view id) const { return std::hash<std::string_view>()(id); }
  };
  std::unordered_map<std::string, int, Hash, std::equal_to<>> index_;
};

}  // namespace windlass::replay
