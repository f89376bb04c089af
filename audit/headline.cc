// A verdict in words: its headline, why that is so, and what to do.
#include <algorithm>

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

// Without `stale_after`, only data this young is called good.
constexpr Duration kPlainlyFresh = kHour;
// A load is overdue after this many times the usual, and never within the shortest patience.
constexpr int kOverdueFactor = 5;
constexpr Duration kShortestPatience = kMinute;

class HeadlineWriter {
 public:
  HeadlineWriter(const Symptoms& seen, Assessment& result)
      : seen_(seen),
        evidence_(seen.evidence),
        status_(seen.evidence.status),
        now_(seen.now),
        result_(result) {}

  void Write() {
    if (seen_.isolated) {
      ExplainIsolated();
    } else if (!result_.unloaded.empty() && status_.load) {
      Explain(fmt::format("`{}` has loaded nothing yet.", result_.unloaded));
    } else if (result_.loaded_to && status_.load) {
      Explain(fmt::format("Every step has loaded up to {}{}.", Moment(*result_.loaded_to),
                          seen_.gaps > 0 ? ", apart from " + Counted(seen_.gaps, "gap") : ""));
      if (seen_.resting > 0) {
        Explain(fmt::format("That leaves out {} that {} for the next `align` boundary.",
                            Counted(seen_.resting, "step"), seen_.resting == 1 ? "waits" : "wait"));
      }
    }
    ChooseHeadline();
    if (seen_.running) DescribeWork();
    NoteFollowed();
    NoteFailedChecks();
    const std::string& plan_error = evidence_.circumstances.plan_error;
    if (!plan_error.empty()) NoteBrokenPlan(plan_error);
  }

 private:
  void ExplainIsolated() {
    Time since = now_;
    for (const StepStanding* step : seen_.failing) {
      if (step->failing_since != 0) since = std::min(since, step->failing_since);
      if (step->standing.since != 0 && step->state == StepStatus::InDoubt)
        since = std::min(since, step->standing.since);
    }
    Explain(fmt::format("It began at {}, {} ago.", Moment(since), Age(now_ - since)));
    ExplainStopped();
    std::optional<Time> others;
    for (const StepStanding& step : status_.steps) {
      if (step.standing.why != replay::Lag::kNone || IsFailing(step, status_) || step.unloaded)
        continue;
      if (const auto to = LoadedTo(step)) others = std::min(*to, others.value_or(kNever));
    }
    if (others)
      Explain(fmt::format("The others go on, and have loaded up to {}.", Moment(*others)));
  }

  void ChooseHeadline() {
    if (seen_.isolated) {
      JudgeIsolated();
    } else if (seen_.running) {
      seen_.failing.empty() ? JudgeRunning() : JudgeFailingRun();
    } else if (seen_.held) {
      JudgeHeld();
    } else if (seen_.load != nullptr && seen_.load->released &&
               seen_.Count(StepStatus::Failed) == 0) {
      if (result_.run && !RunIsAboutSteps()) NoteLastRun();
      Say(Tone::kWarn, fmt::format("Load {} is ready to go on", seen_.load->number), Resume());
    } else if (result_.run && !Discarded()) {
      JudgeFailure();
    } else if (seen_.load != nullptr) {
      Say(Tone::kWarn, fmt::format("Load {} was cut short", seen_.load->number), Resume());
    } else if (!status_.load) {
      Say(result_.stale ? Tone::kWarn : Tone::kIdle, "Nothing is loaded yet", Start());
    } else {
      JudgeData();
    }
  }

  void JudgeIsolated() {
    if (!RunIsAboutSteps() && result_.run->message != seen_.IsolatedHeadline()) NoteLastRun();
    std::string advice = "Remove the cause. Each run tries again, and then catches up.";
    if (!seen_.doubted.empty()) {
      advice = seen_.DoubtAdvice() + " Only what depends on the step waits.";
    } else if (evidence_.manual_resume) {
      advice = "Remove the cause. `windlass requeue` then lets the next run try again.";
    }
    Say(Tone::kBad, seen_.IsolatedHeadline(), std::move(advice));
  }

  void JudgeFailingRun() {
    const auto retrying = [](const StepStanding* step) { return !DescribeRetry(*step).empty(); };
    const bool first_try = !result_.run && std::ranges::all_of(seen_.failing, retrying);
    std::string headline =
        fmt::format("Load {} is failing at {}", seen_.load->number, Named(seen_.failing));
    if (seen_.failing.size() == 1 && retrying(seen_.failing[0]))
      headline += ": " + DescribeRetry(*seen_.failing[0]);
    Say(first_try ? Tone::kWarn : Tone::kBad, std::move(headline),
        first_try ? "Remove the cause, if it does not pass by itself. windlass is trying again."
                  : "Remove the cause. The failure stays here until the step succeeds.");
  }

  void JudgeRunning() {
    const std::string load = fmt::format("Load {}", seen_.load->number);
    Time since = seen_.load->recoveries == 0 ? seen_.load->started : now_;
    if (const StepStanding* step = LongestRunning()) since = std::min(since, step->started);
    if (evidence_.usual &&
        now_ - since > std::max(kOverdueFactor * *evidence_.usual, kShortestPatience)) {
      Explain(fmt::format("The last loads took at most {}.", FormatDuration(*evidence_.usual)));
      Say(Tone::kWarn, load + " is taking longer than usual",
          "See what the step waits for, such as a lock. A `timeout` ends a step that hangs.");
    } else if (result_.run) {
      NoteLastRun();
      Say(Tone::kWarn, load + " is recovering from a failure");
    } else if (result_.stale) {
      Say(Tone::kWarn,
          fmt::format("The data is stale, and load {} is running", seen_.load->number));
    } else if (seen_.load->recoveries > 0) {
      Say(Tone::kBusy, load + " is recovering");
    } else if (seen_.gaps > 0 || (evidence_.stale_after && result_.loaded_to)) {
      // `stale_after` ends this if the load hangs, so a routine one need not make the page flicker.
      JudgeData();
      Explain(load + " is running.");
    } else {
      Say(Tone::kBusy, load + " is running");
    }
  }

  void JudgeHeld() {
    ExplainStopped();
    if (!RunIsAboutSteps() && result_.run->on == On::kFailure) NoteLastRun();
    const std::int64_t number = status_.load ? status_.load->number : 0;
    Say(Tone::kBad,
        !seen_.doubted.empty()
            ? fmt::format("Load {} is in doubt at {}", number, Named(seen_.doubted))
        : seen_.failing.empty() ? fmt::format("Load {} was cut short, and waits for you", number)
                                : fmt::format("Load {} failed at {}", number, Named(seen_.failing)),
        seen_.HeldAdvice());
  }

  void JudgeFailure() {
    // The steps have cards of their own, so the run's message is shown only if it is about more.
    if (result_.run->steps.empty() || !RunIsAboutSteps()) {
      const bool waits = result_.run->on == On::kOperator;
      NoteLastRun();
      Say(Tone::kBad, waits ? "Loading has stopped until you decide" : "The last run failed",
          waits ? "Follow its advice. Nothing runs until then." : "Remove its cause. " + Start());
      return;
    }
    ExplainStopped();
    Say(Tone::kBad, fmt::format("Load {} failed at {}", status_.load->number, Named(seen_.failing)),
        Scheduled() ? "Remove the cause. The next run goes on from the failed step, with the same "
                      "window; `windlass run` does so now."
                    : "Remove the cause. Then `windlass run` goes on from the failed step, with "
                      "the same window.");
  }

  void JudgeData() {
    const replay::Load& load = *status_.load;
    if (result_.stale) {
      Explain(fmt::format("`{}` is furthest behind.", seen_.laggard->id));
      Say(Tone::kWarn, "The data is stale",
          Start() +
              " If it stays stale, compare `stale_after` with the schedule, `lag` and `align`.");
    } else if (seen_.gaps > 0) {
      Say(Tone::kWarn, fmt::format("The data has {}", Counted(seen_.gaps, "gap")),
          "A discarded load skipped them. Coverage lists each, with the command that fills it.");
    } else if (status_.apart && !seen_.behind.empty()) {
      Say(Tone::kWarn,
          fmt::format("{} {} behind", Named(seen_.behind), seen_.behind.size() == 1 ? "is" : "are"),
          seen_.running ? "" : Start() + " It catches up.");
    } else if (Discarded()) {
      Say(Tone::kWarn, fmt::format("Load {} was discarded", load.number), Start());
    } else if (load.state == LoadStatus::Failed || load.state == LoadStatus::Interrupted) {
      Say(Tone::kWarn, fmt::format("Load {} failed, and blocks nothing", load.number),
          "Remove the cause, then give its command again.");
    } else if (status_.reset_asked) {
      Say(Tone::kWarn, "A reset waits for the next run", Start());
    } else if (evidence_.stale_after && result_.loaded_to) {
      Say(Tone::kGood, "The data is fresh");
    } else if (const Duration age = now_ - result_.loaded_to.value_or(load.ended);
               age < kPlainlyFresh) {
      Say(Tone::kGood, "The data is less than an hour old");
    } else {
      Say(Tone::kIdle, fmt::format("The data is {} old", Age(age)),
          evidence_.stale_after ? ""
                                : "Set `stale_after` in `[schedule]`, so that windlass knows "
                                  "whether that is too old.");
    }
  }

  void DescribeWork() {
    if (const StepStanding* step = LongestRunning()) {
      Explain(fmt::format("`{}` has been running for {}.", step->id, Age(now_ - step->started)));
    }
  }

  void NoteLastRun() { result_.notes.push_back({"The last run said", result_.run->message}); }

  void NoteFollowed() {
    const schemas::FollowedT& followed = status_.followed;
    if (followed.plan.empty()) return;
    Explain(DescribeFollowed(followed));
    if (result_.run || seen_.load != nullptr) return;
    if (!followed.watermark) {
      Say(Tone::kWarn, "Loading waits for the plan " + followed.plan,
          "Run that plan in the same warehouse, or correct its name in `follows`.");
    } else if (result_.stale && now_ - *followed.watermark > *evidence_.stale_after) {
      result_.advice = fmt::format("See why the plan `{}` is behind.", followed.plan);
    }
  }

  void NoteFailedChecks() {
    if (!result_.warning) return;
    size_t shown = 0;
    for (const StepStanding& step : status_.steps) {
      if (!FailsChecks(step) || ++shown > kMostChecksShown) continue;
      result_.notes.push_back({step.id + " has committed rows that fail a check", step.warning});
    }
    Warn("Some rows fail their checks", "Correct the data, or the checks.");
  }

  void NoteBrokenPlan(const std::string& error) {
    const bool serving = evidence_.circumstances.serving;
    result_.notes.push_back(
        {serving ? "An edit broke the plan. The last good one goes on." : "The plan has a mistake",
         error});
    Warn("The plan is broken", serving ? "Correct it. Until then, none of its edits take effect."
                                       : "Correct it. Until then, no run can start.");
  }

  // Replaces a calm headline, which moves to `why`. Any other headline stays.
  void Warn(std::string headline, std::string advice) {
    if (result_.tone >= Tone::kWarn) return;
    Explain(result_.headline + ".");
    Say(Tone::kWarn, std::move(headline), std::move(advice));
  }
  void Say(Tone tone, std::string headline, std::string advice = {}) {
    result_.tone = tone;
    result_.headline = std::move(headline);
    result_.advice = std::move(advice);
  }
  void Explain(const std::string& sentence) {
    result_.why += (result_.why.empty() ? "" : " ") + sentence;
  }
  void ExplainStopped() {
    if (const std::int64_t stopped = seen_.Count(StepStatus::Stopped); stopped > 0) {
      Explain(fmt::format("{} {} waiting behind the failure.", Counted(stopped, "step"),
                          stopped == 1 ? "is" : "are"));
    }
  }

  const StepStanding* LongestRunning() const {
    const StepStanding* longest = nullptr;
    for (const StepStanding& step : status_.steps) {
      if (step.state != StepStatus::Running) continue;
      if (longest == nullptr || step.started < longest->started) longest = &step;
    }
    return longest;
  }
  bool RunIsAboutSteps() const {
    return result_.run && std::ranges::any_of(seen_.failing, [this](const StepStanding* step) {
             return result_.run->message.find(step->id) != std::string::npos;
           });
  }
  bool Discarded() const {
    return status_.load && status_.load->state == LoadStatus::Discarded &&
           (!status_.last_run || status_.last_run->ended <= status_.load->ended);
  }
  bool Scheduled() const { return evidence_.circumstances.next_run != kNever; }
  std::string Start() const {
    return Scheduled() ? "Wait for the next run, or start one with `windlass run`."
                       : "Start a run with `windlass run`.";
  }
  std::string Resume() const { return Start() + " It finishes this load, then catches up."; }

  const Symptoms& seen_;
  const Evidence& evidence_;
  const Status& status_;
  const Time now_;
  Assessment& result_;
};

}  // namespace

void AddHeadline(const Symptoms& symptoms, Assessment& verdict) {
  HeadlineWriter(symptoms, verdict).Write();
}

}  // namespace windlass::audit
