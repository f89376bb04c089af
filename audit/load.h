// What happened in one load. The work is in proportion to that load, not to history.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/actions.h"
#include "audit/reader.h"
#include "replay/row_counts.h"
#include "replay/state.h"

namespace windlass::audit {

enum class Outcome {
  kRunning,
  kCompleted,
  kFailed,
  kInterrupted,
  kInDoubt,
  kLost,     // it committed, and the warehouse lost that in a crash
  kRewound,  // it committed, and the warehouse was later restored to a time before
};
std::string_view Name(Outcome outcome);

struct Sequence {
  int number = 0;
  std::int64_t rows = 0;  // inserted, updated or deleted
  replay::RowCounts counts;
  Duration duration = 0;
  std::string sql;
  std::string place;
  std::string note;
};

struct Attempt {
  std::string step;
  int number = 0;
  Outcome outcome = Outcome::kRunning;
  std::optional<Window> window;  // by which its watermark moves; absent for a step without one
  Time started = 0;
  std::optional<Time> ended;  // for an interrupted one, when its process was last heard of
  replay::RowCounts counts;   // of all its sequences
  std::vector<Sequence> sequences;
  std::optional<schemas::FailureT> failure;
  std::shared_ptr<const PlanVersion> plan;  // in force when it started

  Duration duration() const { return ended ? *ended - started : 0; }
  // What the step said then; for a partition, its cube.
  std::string_view definition() const { return plan->DefinitionOf(step); }
};

// A step's part in the load.
struct StepResult {
  std::string id;
  std::string project;
  // One with nothing to do is completed; one whose commit was lost or rewound is queued.
  replay::StepStatus state = replay::StepStatus::Queued;
  int attempts = 0;
  bool unverified = false;      // completed on an operator's word
  std::optional<Time> started;  // its first attempt
  std::optional<Time> ended;    // its last
  Duration duration = 0;        // of all its attempts
  Duration last_duration = 0;   // of its last attempt,
  replay::RowCounts counts;     // and that one's rows if it completed
};

struct LoadDetail {
  replay::Load load;
  std::shared_ptr<const PlanVersion> plan;  // in force at its last event
  std::vector<StepResult> steps;            // the plan's in running order, then any others tried
  std::vector<Attempt> attempts;            // as they started
  std::vector<OperatorAction> actions;
  // How long processes were at work on it, which leaves out each wait between a failure and its
  // recovery. For a running load, that is up to `working_since`.
  Duration worked = 0;
  std::optional<Time> working_since;
};

// Whether the time from its start to its end holds a wait for a recovery or an operator.
inline bool HasWaited(const replay::Load& load) {
  return load.recoveries > 0 || load.state == replay::LoadStatus::Discarded;
}

enum class Depth { kAttempts, kSequences };

// `load` comes from audit/history.h.
absl::StatusOr<LoadDetail> ReadLoad(const Reader& reader, const replay::Load& load,
                                    Depth depth = Depth::kSequences);

// A row of `status --table last-update`.
struct LastUpdate {
  std::string project;
  int item = 0;
  Window window;
  std::optional<Time> process_begin;
  std::optional<Time> process_end;
  bool done = false;
};
std::vector<LastUpdate> LastUpdates(const LoadDetail& detail);

}  // namespace windlass::audit
