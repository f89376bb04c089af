// Whether all is well, and if not, why and what to do. The page, the report, `status`, /healthz and
// the alerts all give this one verdict.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/reader.h"
#include "audit/status.h"
#include "plan/plan.h"
#include "plan/service.h"

namespace windlass::audit {

// What a process knows and the journal does not.
struct Circumstances {
  std::shared_ptr<const plan::Plan> plan;  // the last good one; null if there is none at hand
  std::string plan_error;                  // why the plan on disk is not in force
  // This process's last run, if it failed: it may have failed before it could journal that.
  std::optional<schemas::RunT> own_failure;

  std::map<std::string, std::int64_t> retained_log_bytes;  // by mirror, as its source has said

  bool serving = false;
  std::string schedule;  // in words; empty if there is none
  Time next_run = kNever;
  bool backing_off = false;
};

// All that a verdict rests on.
struct Evidence {
  Status status;  // each step's `reachable` is for `stale_after` ago
  Circumstances circumstances;
  // The plan's, else those of the last plan that the journal recorded.
  std::optional<Duration> stale_after;
  bool manual_resume = false;
  // While a load runs: the longest time that one of the last few took.
  std::optional<Duration> usual;
};

// Without `streaks` it reads no past attempts, so it stays quick after many failures. The verdict
// then has less detail, but the same `run`, `stale` and `open`.
absl::StatusOr<Evidence> Gather(const Reader& reader, const Circumstances& circumstances, Time now,
                                bool streaks = true);

// Something that someone should know. It is news when its `on` changes, or `steps` gains one.
struct Problem {
  plan::Alert::On on = plan::Alert::On::kFailure;
  std::string message;  // its first line is a headline
  std::int64_t load = 0;
  std::vector<std::string> steps;
  // Loads go on without `steps`, so each step's failure is alerted, and ends, by itself.
  bool isolated = false;
  bool other_cause = false;  // with `isolated`: the run also failed for a reason outside the steps
};

enum class Tone : std::uint8_t { kGood, kBusy, kIdle, kWarn, kBad };
std::string_view Name(Tone tone);

struct Assessment {
  struct Note {
    std::string headline;
    std::string text;
  };

  std::optional<Problem> run;  // a failure, or a need for an operator
  std::optional<Problem> stale;
  std::optional<Problem> warning;  // steps have committed although their checks failed
  bool stale_by_run = false;  // `run` accounts for all that is stale, which is then no further news
  // The journal does not yet show how the last try turns out: one is under way, or was cut short
  // and will be resumed.
  bool open = false;
  bool held = false;  // a run would load nothing until an operator has decided
  // The lowest watermark of the enabled steps, but for those that only wait for a boundary.
  std::optional<Time> loaded_to;
  std::string unloaded;  // the step that has it, if that has loaded nothing yet

  std::string behind;  // as ListBehind, where steps go apart; else empty

  // For people. The tone is kWarn or kBad unless well(). Backquotes in `why` and `advice` mark
  // code.
  Tone tone = Tone::kIdle;
  std::string headline;
  std::string why;
  std::string advice;
  std::vector<Note> notes;

  bool well() const { return !run && !stale; }
  // "ok", "failure", "operator" or "stale".
  std::string_view health() const;
};

// Pure.
Assessment Assess(const Evidence& evidence, Time now);
// For a journal that cannot be used, or a run that could not write to it.
Assessment Assess(const absl::Status& error);

// Whether the step has failed, or is in doubt, and has not succeeded since.
bool IsFailing(const StepStanding& step, const Status& status);
// How far the step has loaded; nothing if it is disabled or has no watermark.
std::optional<Time> LoadedTo(const StepStanding& step);
// Whether it lacks time that it could have loaded `stale_after` ago.
bool IsStale(const StepStanding& step, const Evidence& evidence, Time now);
// A sentence on the followed plan that keeps the target back; else nothing.
std::string DescribeFollowed(const schemas::FollowedT& followed);
// "retry 2 of 3", for a step that waits for that retry or runs it; else nothing.
std::string DescribeRetry(const StepStanding& step);

}  // namespace windlass::audit
