// How things stand. None of these grows with history.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/filter.h"
#include "audit/reader.h"
#include "replay/standing.h"
#include "replay/state.h"
#include "replay/view.h"

namespace windlass::audit {

// A step's failed attempts since it last succeeded.
struct Streak {
  Time since = 0;
  std::int64_t count = 0;
  schemas::FailureT first;
  schemas::FailureT last;
  bool cut = false;          // it began further back than was read
  bool since_known = false;  // `since` is exact, even if `cut`
};

struct StepStanding {
  std::string id;
  replay::StepStatus state = replay::StepStatus::Queued;  // in the newest load
  std::optional<Time> watermark;
  int attempts = 0;
  int sequence = 0;  // the last that ran, or the one that failed; 0 for none
  std::optional<schemas::FailureT> failure;
  std::optional<Time> retry_at;
  std::optional<Time> last_successful;
  Time started = 0;      // its newest attempt
  int retries = 0;       // that `[retry]` has granted in this run,
  int most_retries = 0;  // and how many it may; 0 in an older journal
  std::int64_t gaps = 0;
  std::string warning;           // the checks that failed in its last commit
  std::optional<Streak> streak;  // only after AddStreaks
  // Of a mirror: when the source was as its tables are, and the log that the source keeps for it.
  std::optional<Time> instant;
  std::optional<std::int64_t> retained_log_bytes;  // only from Gather
  bool unloaded = false;                           // its `watermark` is only its start
  // Since when it has failed in loads that were closed without it; else 0.
  Time failing_since = 0;
  // Why it is behind the other steps. One that only awaits its turn in a load is not.
  replay::Standing standing;
};

struct Status {
  std::optional<replay::Load> load;  // the newest
  std::vector<StepStanding> steps;   // in running order, partitions included
  std::optional<schemas::RunT> last_run;
  std::optional<std::string> holder;  // of the lock
  bool reset_asked = false;           // the next run starts afresh
  // Steps may stand at different times with no load unfinished, as after `run --select`.
  bool apart = false;
  bool isolate = false;                 // the plan's `on_failure`
  schemas::FollowedT followed;          // the plan that kept the last run's target back, if any
  std::vector<std::string> former_ids;  // of steps that were renamed, or have left the plan
};

// When a mirror's source was as its tables are; nothing for any other step.
std::optional<Time> InstantOf(const Receipt& receipt);

// As Status::apart, without the work of ReadStatus.
bool MayStandApart(const replay::State& state);

// `up_to` is as for replay::Standings.
Status ReadStatus(const Reader& reader, std::optional<Time> up_to = {});

// As replay::Describe, but a cube is no further than its partitions, and has failed if one has.
std::vector<replay::StepView> DescribeWithCubes(const replay::State& state);

// "waits for `fact/feed`, which has failed; behind since 2005-05-25 10:00:00"; empty if it is not
// behind and waits for nothing.
std::string DescribeStanding(const StepStanding& step);
// A line for each of the first few steps that are behind.
std::string ListBehind(const Status& status);

// Adds the streaks of the steps that were tried and have not succeeded. It reads nothing if there
// is no sign of one, and else the newest load and a bounded part of those before it.
absl::Status AddStreaks(const Reader& reader, Status& status);

// A dimension, a cube, or a partition of one.
struct ReportObject {
  std::string id;
  std::string name;
  replay::StepStatus state = replay::StepStatus::Queued;  // as in DescribeWithCubes
  std::optional<Time> last_successful;
  std::optional<Time> last_processed;
  std::optional<int> last_status;  // 0 is success; absent if it was never processed
  std::string last_description;
  // For partitions. Keys are integers or times, and empty where there is none.
  int partition = 0;
  std::string key_from;
  std::string key_to;
  std::string last_key;
  int processing_state = 0;  // 1 while an attempt has no outcome
  bool built = false;        // until then, its keys are not known
};

std::vector<ReportObject> ReadDimensions(const Reader& reader, const Filter& filter = {});
std::vector<ReportObject> ReadCubes(const Reader& reader);  // virtual ones too
std::vector<ReportObject> ReadPartitions(const Reader& reader, const Filter& filter = {});

}  // namespace windlass::audit
