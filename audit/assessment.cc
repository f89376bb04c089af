#include "audit/assessment.h"

#include <algorithm>
#include <array>

#include "audit/html/words.h"
#include "audit/symptoms.h"
#include "base/words.h"

namespace windlass::audit {
namespace {

using html::Age;
using html::Moment;
using replay::LoadStatus;
using replay::StepStatus;
using On = plan::Alert::On;

constexpr int kExitOperator = 3;
constexpr int kExitBusy = 4;

On KindOfExit(int exit_code) { return exit_code == kExitOperator ? On::kOperator : On::kFailure; }

// A signal, as when a service is restarted, is no failure. Only the run's message tells them apart.
bool WasSignalled(const schemas::RunT& run) {
  return FirstLine(run.message).ends_with("by a signal");
}

class ProblemFinder {
 public:
  ProblemFinder(const Symptoms& seen, Assessment& result)
      : seen_(seen),
        evidence_(seen.evidence),
        status_(seen.evidence.status),
        now_(seen.now),
        result_(result) {}

  void Find() {
    result_.held = seen_.held;
    FindRunProblem();
    FindStaleData();
    FindFailedChecks();
    if (status_.apart) result_.behind = ListBehind(status_);
    if (seen_.isolated) AddIsolatedSteps();
    NoteIsolation();
  }

 private:
  void FindRunProblem() {
    const auto& own = evidence_.circumstances.own_failure;
    const bool is_own = own && (!status_.last_run || own->ended >= status_.last_run->ended);
    const std::optional<schemas::RunT>& last = is_own ? own : status_.last_run;
    const bool died = seen_.load != nullptr && seen_.load->state == LoadStatus::Interrupted &&
                      (!last || last->ended < seen_.load->ended);
    result_.open = status_.holder.has_value();
    const bool failed = last && last->exit_code != 0 && last->exit_code != kExitBusy;
    const bool paused = failed && !is_own && WasSignalled(*last);

    if (seen_.held && (died || paused || !failed)) {
      result_.run = {On::kOperator, HeldMessage()};
    } else if (died && seen_.load->recoveries > 0) {
      result_.run = {.message = fmt::format(
                         "windlass died in load {}, and that was already a recovery; if it was "
                         "killed for its memory, the system's log says so",
                         seen_.load->number)};
    } else if (failed && (!paused || !result_.open)) {
      result_.run = {KindOfExit(last->exit_code), last->message};
      result_.open = result_.open || paused || died;
    } else if (seen_.running && seen_.Count(StepStatus::Failed) + std::ssize(seen_.doubted) > 0) {
      result_.run = {
          .message = fmt::format("{} failed in load {}", Named(seen_.failing), seen_.load->number)};
    } else {
      result_.open = result_.open || died || (last && last->exit_code == kExitBusy);
    }
    if (!result_.run) return;
    if (seen_.load != nullptr) result_.run->load = seen_.load->number;
    for (const StepStanding& step : status_.steps) {
      if (step.state == StepStatus::InDoubt ||
          (step.state == StepStatus::Failed && IsFailing(step, status_))) {
        result_.run->steps.push_back(step.id);
      }
    }
  }

  // Isolated steps are still a problem after a run that left them out and exited 0.
  void AddIsolatedSteps() {
    const bool awaits = !seen_.doubted.empty() || evidence_.manual_resume;
    if (!result_.run) {
      result_.run = {awaits ? On::kOperator : On::kFailure, seen_.IsolatedHeadline()};
    }
    result_.run->steps.clear();
    for (const StepStanding* step : seen_.failing) {
      if (step->failing_since != 0 || DescribeRetry(*step).empty())
        result_.run->steps.push_back(step->id);
    }
    if (result_.run->load == 0 && status_.load) result_.run->load = status_.load->number;
  }

  // Where loads go on beside failed steps, the alerts need to know what those steps do not explain.
  // The last run's message may name a step that has been mended or renamed since.
  void NoteIsolation() {
    if ((!status_.isolate && !seen_.isolated) || !result_.run || seen_.held) return;
    Problem& run = *result_.run;
    run.isolated = true;
    const auto named = [&run](const std::string& id) {
      return run.message.find(id) != std::string::npos;
    };
    run.other_cause = run.message != seen_.IsolatedHeadline() &&
                      std::ranges::none_of(status_.steps, named, &StepStanding::id) &&
                      std::ranges::none_of(status_.former_ids, named);
    if (!result_.stale) return;
    const bool progressing = seen_.running && now_ - seen_.load->started <= *evidence_.stale_after;
    result_.stale_by_run = (result_.open && (progressing || !seen_.running)) ||
                           std::ranges::all_of(status_.steps, [this](const StepStanding& step) {
                             return !IsStale(step, evidence_, now_) ||
                                    step.standing.root == replay::Lag::kFailed ||
                                    step.standing.root == replay::Lag::kInDoubt;
                           });
  }

  std::string HeldMessage() const {
    const std::string headline =
        seen_.doubted.empty()
            ? fmt::format("load {} is unfinished, and the plan says `resume = \"manual\"`",
                          seen_.load->number)
            : seen_.IsolatedHeadline();
    return headline + "\n" + seen_.HeldAdvice();
  }

  void FindStaleData() {
    for (const StepStanding& step : status_.steps) {
      const std::optional<Time> loaded_to = LoadedTo(step);
      if (!loaded_to) continue;
      if (step.standing.why != replay::Lag::kBoundary &&
          *loaded_to < result_.loaded_to.value_or(kNever)) {
        result_.loaded_to = loaded_to;
        result_.unloaded = step.unloaded ? step.id : "";
      }
    }
    if (seen_.laggard == nullptr) return;
    const Time loaded_to = *LoadedTo(*seen_.laggard);
    result_.stale = {
        .on = On::kStale,
        .message = fmt::format(
            "the data is stale: `{}` {} {}, {} ago, and `stale_after` is {}", seen_.laggard->id,
            seen_.laggard->unloaded ? "has loaded nothing, and starts at" : "is loaded up to",
            FormatTime(loaded_to), Age(now_ - loaded_to), FormatDuration(*evidence_.stale_after))};
    if (seen_.laggard->standing.behind)
      result_.stale->message += "\nIt " + DescribeStanding(*seen_.laggard);
    if (!status_.followed.plan.empty()) {
      result_.stale->message += "\n" + DescribeFollowed(status_.followed);
    }
  }

  void FindFailedChecks() {
    Problem problem{On::kWarning, "checks have failed, and the rows were committed"};
    for (const StepStanding& step : status_.steps) {
      if (!FailsChecks(step)) continue;
      problem.steps.push_back(step.id);
      if (problem.steps.size() > kMostChecksShown) continue;
      problem.message += fmt::format("\n`{}`: {}", step.id, step.warning);
    }
    if (problem.steps.empty()) return;
    if (status_.load) problem.load = status_.load->number;
    result_.warning = std::move(problem);
  }

  const Symptoms& seen_;
  const Evidence& evidence_;
  const Status& status_;
  const Time now_;
  Assessment& result_;
};

}  // namespace

std::string_view Name(Tone tone) {
  constexpr auto kNames = std::to_array<std::string_view>({"good", "busy", "idle", "warn", "bad"});
  return kNames[static_cast<size_t>(tone)];
}

std::string_view Assessment::health() const {
  if (run) return run->on == On::kOperator ? "operator" : "failure";
  return stale ? "stale" : "ok";
}

Assessment Assess(const Evidence& evidence, Time now) {
  const Symptoms symptoms(evidence, now);
  Assessment verdict;
  ProblemFinder(symptoms, verdict).Find();
  AddHeadline(symptoms, verdict);
  return verdict;
}

Assessment Assess(const absl::Status& error) {
  return {.run = Problem{KindOfExit(ExitCode(error)), MessageOf(error)},
          .tone = Tone::kBad,
          .headline = FirstLine(MessageOf(error))};
}

bool IsFailing(const StepStanding& step, const Status& status) {
  if (step.state == StepStatus::InDoubt || step.failing_since != 0) return true;
  if (!status.load || status.load->state == LoadStatus::Discarded) return false;
  return step.state == StepStatus::Failed || step.streak || !DescribeRetry(step).empty();
}

std::optional<Time> LoadedTo(const StepStanding& step) {
  if (step.state == StepStatus::Disabled || !step.watermark) return std::nullopt;
  // `discard` and `complete` move a mirror's watermark, and leave no gap to show for it.
  return std::min(*step.watermark, step.instant.value_or(kNever));
}

bool IsStale(const StepStanding& step, const Evidence& evidence, Time now) {
  const std::optional<Time> loaded_to = LoadedTo(step);
  return loaded_to && evidence.stale_after &&
         *loaded_to <
             std::min(now - *evidence.stale_after, step.standing.reachable.value_or(kNever));
}

std::string DescribeFollowed(const schemas::FollowedT& followed) {
  if (followed.plan.empty()) return {};
  if (!followed.watermark) {
    return fmt::format("This plan follows `{}`, which had never run at the last look.",
                       followed.plan);
  }
  return fmt::format("This plan follows `{}`, whose `{}` had loaded up to {} at the last look.",
                     followed.plan, followed.step, Moment(*followed.watermark));
}

std::string DescribeRetry(const StepStanding& step) {
  const bool retrying = step.state == StepStatus::Running || step.retry_at;
  if (step.retries == 0 || !retrying) return {};
  return step.retries <= step.most_retries
             ? fmt::format("retry {} of {}", step.retries, step.most_retries)
             : fmt::format("retry {}", step.retries);
}

}  // namespace windlass::audit
