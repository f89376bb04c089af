#include "audit/assessment.h"

#include <algorithm>
#include <array>

#include "audit/html/words.h"
#include "base/hint.h"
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
// Without `stale_after`, only data this young is called good.
constexpr Duration kPlainlyFresh = kHour;
// A load is overdue after this many times the usual, and never within the shortest patience.
constexpr int kOverdueFactor = 5;
constexpr Duration kShortestPatience = kMinute;

On KindOfExit(int exit_code) { return exit_code == kExitOperator ? On::kOperator : On::kFailure; }

// As when a service is restarted. The journal has only the words to tell it from a failure.
bool WasSignalled(const schemas::RunT& run) {
  return FirstLine(run.message).ends_with("by a signal");
}

class Assessor {
 public:
  Assessor(const Evidence& evidence, Time now)
      : evidence_(evidence),
        status_(evidence.status),
        now_(now),
        load_(status_.load && !status_.load->closed ? &*status_.load : nullptr),
        running_(load_ != nullptr && load_->state == LoadStatus::Running) {
    for (const StepStanding& step : status_.steps) {
      gaps_ += step.gaps;
      if (step.state == StepStatus::InDoubt) doubted_.push_back(&step);
      if (IsFailing(step, status_)) failing_.push_back(&step);
      if (step.standing.behind) behind_.push_back(&step);
      if (step.standing.why == replay::Lag::kBoundary) ++resting_;
    }
  }

  Assessment Decide() && {
    FindRunProblem();
    FindStaleData();
    if (status_.apart) result_.behind = ListBehind(status_);
    if (Isolated()) AddIsolatedSteps();
    NoteIsolation();
    if (Isolated()) {
      ExplainIsolated();
    } else if (!result_.unloaded.empty() && status_.load) {
      Explain(fmt::format("`{}` has loaded nothing yet.", result_.unloaded));
    } else if (result_.loaded_to && status_.load) {
      Explain(fmt::format("Every step has loaded up to {}{}.", Moment(*result_.loaded_to),
                          gaps_ > 0 ? ", apart from " + Counted(gaps_, "gap") : ""));
      if (resting_ > 0) {
        Explain(fmt::format("That leaves out {} that {} for the next `align` boundary.",
                            Counted(resting_, "step"), resting_ == 1 ? "waits" : "wait"));
      }
    }
    ChooseHeadline();
    if (running_) DescribeWork();
    NoteFollowed();
    NoteFailedChecks();
    const std::string& plan_error = evidence_.circumstances.plan_error;
    if (!plan_error.empty()) NoteBrokenPlan(plan_error);
    return std::move(result_);
  }

 private:
  void FindRunProblem() {
    const auto& own = evidence_.circumstances.own_failure;
    const bool is_own = own && (!status_.last_run || own->ended >= status_.last_run->ended);
    const std::optional<schemas::RunT>& last = is_own ? own : status_.last_run;
    const bool died = load_ != nullptr && load_->state == LoadStatus::Interrupted &&
                      (!last || last->ended < load_->ended);
    const bool unreleased = load_ != nullptr && evidence_.manual_resume && !load_->released &&
                            load_->kind != replay::LoadKind::Restate;
    result_.held = !running_ && !status_.reset_asked &&
                   (unreleased || (!doubted_.empty() && !status_.isolate));
    result_.open = status_.holder.has_value();
    const bool failed = last && last->exit_code != 0 && last->exit_code != kExitBusy;
    const bool paused = failed && !is_own && WasSignalled(*last);

    if (result_.held && (died || paused || !failed)) {
      result_.run = {On::kOperator, HeldMessage()};
    } else if (died && load_->recoveries > 0) {
      result_.run = {.message = fmt::format(
                         "windlass died in load {}, and that was already a recovery; if it was "
                         "killed for its memory, the system's log says so",
                         load_->number)};
    } else if (failed && (!paused || !result_.open)) {
      result_.run = {KindOfExit(last->exit_code), last->message};
      result_.open = result_.open || paused || died;
    } else if (running_ && Count(StepStatus::Failed) + std::ssize(doubted_) > 0) {
      result_.run = {.message =
                         fmt::format("{} failed in load {}", Named(failing_), load_->number)};
    } else {
      result_.open = result_.open || died || (last && last->exit_code == kExitBusy);
    }
    if (!result_.run) return;
    if (load_ != nullptr) result_.run->load = load_->number;
    for (const StepStanding& step : status_.steps) {
      if (step.state == StepStatus::InDoubt ||
          (step.state == StepStatus::Failed && IsFailing(step, status_))) {
        result_.run->steps.push_back(step.id);
      }
    }
  }

  // Whether some steps fail, and loads go on without them.
  bool Isolated() const {
    return status_.isolate && !result_.held &&
           std::ranges::any_of(failing_, [](const StepStanding* step) {
             return step->failing_since != 0 || step->state == StepStatus::InDoubt;
           });
  }

  // They are a problem also after a run that left them out, and exited 0.
  void AddIsolatedSteps() {
    const bool awaits = !doubted_.empty() || evidence_.manual_resume;
    if (!result_.run) {
      result_.run = {awaits ? On::kOperator : On::kFailure, IsolatedHeadline()};
    }
    result_.run->steps.clear();
    for (const StepStanding* step : failing_) {
      if (step->failing_since != 0 || DescribeRetry(*step).empty())
        result_.run->steps.push_back(step->id);
    }
    if (result_.run->load == 0 && status_.load) result_.run->load = status_.load->number;
  }

  // While a mended step catches up, its failure is still the last run's word.
  void NoteIsolation() {
    if (!status_.isolate || !result_.run || result_.held) return;
    Problem& run = *result_.run;
    run.isolated = true;
    run.other_cause = run.message != IsolatedHeadline() &&
                      std::ranges::none_of(status_.steps, [&run](const StepStanding& step) {
                        return run.message.find(step.id) != std::string::npos;
                      });
    if (!result_.stale) return;
    const bool progressing = running_ && now_ - load_->started <= *evidence_.stale_after;
    result_.stale_by_run = (result_.open && (progressing || !running_)) ||
                           std::ranges::all_of(status_.steps, [this](const StepStanding& step) {
                             return !IsStale(step, evidence_, now_) ||
                                    step.standing.root == replay::Lag::kFailed ||
                                    step.standing.root == replay::Lag::kInDoubt;
                           });
  }

  std::string IsolatedHeadline() const {
    if (!doubted_.empty()) {
      return fmt::format("{} {} in doubt", Named(doubted_), doubted_.size() == 1 ? "is" : "are");
    }
    return fmt::format("{} {} failing", Named(failing_), failing_.size() == 1 ? "is" : "are");
  }

  void ExplainIsolated() {
    Time since = now_;
    for (const StepStanding* step : failing_) {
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

  void JudgeIsolated() {
    if (!RunIsAboutSteps() && result_.run->message != IsolatedHeadline()) NoteLastRun();
    std::string advice = "Remove the cause. Each run tries again, and then catches up.";
    if (!doubted_.empty()) {
      advice = DoubtAdvice() + " Only what depends on the step waits.";
    } else if (evidence_.manual_resume) {
      advice = "Remove the cause. `windlass requeue` then lets the next run try again.";
    }
    Say(Tone::kBad, IsolatedHeadline(), std::move(advice));
  }

  std::string HeldMessage() const {
    if (doubted_.empty()) {
      return fmt::format("load {} is unfinished, and the plan says `resume = \"manual\"`\n{}",
                         load_->number, HeldAdvice());
    }
    return fmt::format("{} {} in doubt\n{}", Named(doubted_), doubted_.size() == 1 ? "is" : "are",
                       HeldAdvice());
  }

  std::string HeldAdvice() const {
    if (doubted_.empty()) {
      return fmt::format("{} `windlass requeue` lets it go on. Nothing runs until then.",
                         failing_.empty() ? "Find out why it stopped." : "Remove the cause.");
    }
    return DoubtAdvice() + " Nothing runs until then.";
  }

  std::string DoubtAdvice() const {
    const std::string& id = doubted_.front()->id;
    return fmt::format("Find out whether the step did its work. If it did, `{}`; if not, `{}`.",
                       Hint({"complete", id, "--reason", "TEXT"}), Hint({"requeue", id}));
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
      if (IsStale(step, evidence_, now_) &&
          (laggard_ == nullptr || loaded_to < LoadedTo(*laggard_))) {
        laggard_ = &step;
      }
    }
    if (laggard_ == nullptr) return;
    const Time loaded_to = *LoadedTo(*laggard_);
    result_.stale = {
        .on = On::kStale,
        .message = fmt::format(
            "the data is stale: `{}` {} {}, {} ago, and `stale_after` is {}", laggard_->id,
            laggard_->unloaded ? "has loaded nothing, and starts at" : "is loaded up to",
            FormatTime(loaded_to), Age(now_ - loaded_to), FormatDuration(*evidence_.stale_after))};
    if (laggard_->standing.behind) result_.stale->message += "\nIt " + DescribeStanding(*laggard_);
    if (!status_.followed.plan.empty()) {
      result_.stale->message += "\n" + DescribeFollowed(status_.followed);
    }
  }

  void ChooseHeadline() {
    if (Isolated()) {
      JudgeIsolated();
    } else if (running_) {
      failing_.empty() ? JudgeRunning() : JudgeFailingRun();
    } else if (result_.held) {
      JudgeHeld();
    } else if (load_ != nullptr && load_->released && Count(StepStatus::Failed) == 0) {
      if (result_.run && !RunIsAboutSteps()) NoteLastRun();
      Say(Tone::kWarn, fmt::format("Load {} is ready to go on", load_->number), Resume());
    } else if (result_.run && !Discarded()) {
      JudgeFailure();
    } else if (load_ != nullptr) {
      Say(Tone::kWarn, fmt::format("Load {} was cut short", load_->number), Resume());
    } else if (!status_.load) {
      Say(result_.stale ? Tone::kWarn : Tone::kIdle, "Nothing is loaded yet", Start());
    } else {
      JudgeData();
    }
  }

  void JudgeFailingRun() {
    const auto retrying = [](const StepStanding* step) { return !DescribeRetry(*step).empty(); };
    const bool first_try = !result_.run && std::ranges::all_of(failing_, retrying);
    std::string headline = fmt::format("Load {} is failing at {}", load_->number, Named(failing_));
    if (failing_.size() == 1 && retrying(failing_[0]))
      headline += ": " + DescribeRetry(*failing_[0]);
    Say(first_try ? Tone::kWarn : Tone::kBad, std::move(headline),
        first_try ? "Remove the cause, if it does not pass by itself. windlass is trying again."
                  : "Remove the cause. The failure stays here until the step succeeds.");
  }

  void JudgeRunning() {
    const std::string load = fmt::format("Load {}", load_->number);
    Time since = load_->recoveries == 0 ? load_->started : now_;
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
      Say(Tone::kWarn, fmt::format("The data is stale, and load {} is running", load_->number));
    } else if (load_->recoveries > 0) {
      Say(Tone::kBusy, load + " is recovering");
    } else if (gaps_ > 0 || (evidence_.stale_after && result_.loaded_to)) {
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
        !doubted_.empty()  ? fmt::format("Load {} is in doubt at {}", number, Named(doubted_))
        : failing_.empty() ? fmt::format("Load {} was cut short, and waits for you", number)
                           : fmt::format("Load {} failed at {}", number, Named(failing_)),
        HeldAdvice());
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
    Say(Tone::kBad, fmt::format("Load {} failed at {}", status_.load->number, Named(failing_)),
        Scheduled() ? "Remove the cause. The next run goes on from the failed step, with the same "
                      "window; `windlass run` does so now."
                    : "Remove the cause. Then `windlass run` goes on from the failed step, with "
                      "the same window.");
  }

  void JudgeData() {
    const replay::Load& load = *status_.load;
    if (result_.stale) {
      Explain(fmt::format("`{}` is furthest behind.", laggard_->id));
      Say(Tone::kWarn, "The data is stale",
          Start() +
              " If it stays stale, compare `stale_after` with the schedule, `lag` and `align`.");
    } else if (gaps_ > 0) {
      Say(Tone::kWarn, fmt::format("The data has {}", Counted(gaps_, "gap")),
          "A discarded load skipped them. Coverage lists each, with the command that fills it.");
    } else if (status_.apart && !behind_.empty()) {
      Say(Tone::kWarn,
          fmt::format("{} {} behind", Named(behind_), behind_.size() == 1 ? "is" : "are"),
          running_ ? "" : Start() + " It catches up.");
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
    if (result_.run || load_ != nullptr) return;
    if (!followed.watermark) {
      Say(Tone::kWarn, "Loading waits for the plan " + followed.plan,
          "Run that plan in the same warehouse, or correct its name in `follows`.");
    } else if (result_.stale && now_ - *followed.watermark > *evidence_.stale_after) {
      result_.advice = fmt::format("See why the plan `{}` is behind.", followed.plan);
    }
  }

  void NoteFailedChecks() {
    constexpr size_t kMostShown = 10;
    Problem problem{plan::Alert::On::kWarning, "checks have failed, and the rows were committed"};
    for (const StepStanding& step : status_.steps) {
      if (step.warning.empty() || step.state == StepStatus::Disabled) continue;
      problem.steps.push_back(step.id);
      if (problem.steps.size() > kMostShown) continue;
      problem.message += fmt::format("\n`{}`: {}", step.id, step.warning);
      result_.notes.push_back({step.id + " has committed rows that fail a check", step.warning});
    }
    if (problem.steps.empty()) return;
    if (status_.load) problem.load = status_.load->number;
    result_.warning = std::move(problem);
    if (result_.tone >= Tone::kWarn) return;
    Explain(result_.headline + ".");
    Say(Tone::kWarn, "Some rows fail their checks", "Correct the data, or the checks.");
  }

  void NoteBrokenPlan(const std::string& error) {
    const bool serving = evidence_.circumstances.serving;
    result_.notes.push_back(
        {serving ? "An edit broke the plan. The last good one goes on." : "The plan has a mistake",
         error});
    if (result_.tone >= Tone::kWarn) return;
    Explain(result_.headline + ".");
    Say(Tone::kWarn, "The plan is broken",
        serving ? "Correct it. Until then, none of its edits take effect."
                : "Correct it. Until then, no run can start.");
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
    if (const std::int64_t stopped = Count(StepStatus::Stopped); stopped > 0) {
      Explain(fmt::format("{} {} waiting behind the failure.", Counted(stopped, "step"),
                          stopped == 1 ? "is" : "are"));
    }
  }

  static std::string Named(const std::vector<const StepStanding*>& steps) {
    return steps.size() == 1 ? steps.front()->id : Counted(steps.size(), "step");
  }
  std::int64_t Count(StepStatus state) const {
    return std::ranges::count(status_.steps, state, &StepStanding::state);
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
    return result_.run && std::ranges::any_of(failing_, [this](const StepStanding* step) {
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

  const Evidence& evidence_;
  const Status& status_;
  const Time now_;
  const replay::Load* const load_;  // the unfinished one
  const bool running_;
  std::vector<const StepStanding*> doubted_;
  std::vector<const StepStanding*> failing_;  // with those in doubt
  std::vector<const StepStanding*> behind_;
  std::int64_t resting_ = 0;  // steps that only wait for a boundary
  std::int64_t gaps_ = 0;
  const StepStanding* laggard_ = nullptr;  // a stale step with the lowest watermark
  Assessment result_;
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

Assessment Assess(const Evidence& evidence, Time now) { return Assessor(evidence, now).Decide(); }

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
