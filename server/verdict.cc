#include "server/verdict.h"

#include <algorithm>

#include "audit/html/words.h"
#include "audit/status.h"
#include "server/health.h"

namespace windlass::server {
namespace {

using audit::html::Age;
using audit::html::Counted;
using audit::html::Moment;
using audit::html::Verdict;
using replay::LoadStatus;

class Judge {
 public:
  Judge(const audit::Reader& reader, const Situation& situation, Time now)
      : state_(reader.state()),
        situation_(situation),
        now_(now),
        status_(audit::ReadStatus(reader)),
        health_(Assess(reader, situation, now)),
        load_(state_.unfinished()) {}

  Verdict Decide() && {
    DescribeService();
    if (health_.loaded_to && state_.load) {
      verdict_.loaded_to = health_.loaded_to;
      const std::int64_t gaps = Gaps();
      verdict_.why = fmt::format("Every step has loaded up to {}{}.", Moment(*health_.loaded_to),
                                 gaps > 0 ? ", apart from " + Counted(gaps, "gap") : "");
    }
    if (load_ != nullptr && load_->state == LoadStatus::Running) {
      JudgeRunning();
    } else if (load_ != nullptr && load_->released && Count(replay::StepStatus::Failed) == 0 &&
               Count(replay::StepStatus::InDoubt) == 0) {
      Say("warn", fmt::format("Load {} is ready to go on", load_->number), Resume());
    } else if (health_.run && !Discarded()) {
      JudgeFailure(*health_.run);
    } else if (load_ != nullptr) {
      Say("warn", fmt::format("Load {} was cut short", load_->number), Resume());
    } else if (!state_.load) {
      Say("idle", "Nothing is loaded yet", Start());
    } else {
      JudgeData();
    }
    return std::move(verdict_);
  }

 private:
  void Say(const char* tone, std::string headline, std::string advice = {}) {
    verdict_.tone = tone;
    verdict_.headline = std::move(headline);
    verdict_.advice = std::move(advice);
  }
  void Explain(const std::string& sentence) {
    verdict_.why += (verdict_.why.empty() ? "" : " ") + sentence;
  }

  std::int64_t Count(replay::StepStatus state) const {
    return std::ranges::count(status_.steps, state, &audit::StepStanding::state);
  }
  std::int64_t Gaps() const {
    std::int64_t gaps = 0;
    for (const audit::StepStanding& step : status_.steps) {
      gaps += std::ssize(state_.Of(step.id).receipt.gaps);
    }
    return gaps;
  }
  bool Discarded() const {
    return state_.load && state_.load->state == LoadStatus::Discarded && state_.last_run &&
           state_.last_run->ended <= state_.load->ended;
  }
  bool Scheduled() const { return situation_.next_run != kNever; }
  std::string Start() const {
    return Scheduled() ? "Wait for the next run, or start one with `windlass run`."
                       : "Start a run with `windlass run`.";
  }
  std::string Resume() const { return Start() + " It finishes this load, then catches up."; }

  void DescribeService() {
    const auto limit = situation_.plan ? situation_.plan->service->stale_after : std::nullopt;
    verdict_.freshness =
        limit ? "stale after " + FormatDuration(*limit) : "of the step furthest behind";
    if (!situation_.plan_error.empty()) {
      verdict_.notes.push_back(
          {"An edit broke the plan. The last good one goes on.", situation_.plan_error});
    }
    if (!situation_.serving) return;
    verdict_.next_run = !Scheduled() ? "by hand"
                        : situation_.next_run < now_ + kSecond
                            ? "now"
                            : "in " + Age(situation_.next_run - now_);
    verdict_.schedule = situation_.backing_off        ? "backing off: a database is down"
                        : situation_.schedule.empty() ? "the plan has no schedule"
                                                      : situation_.schedule;
  }

  void JudgeRunning() {
    const auto running =
        std::ranges::find(status_.steps, replay::StepStatus::Running, &audit::StepStanding::state);
    const bool troubled = load_->recoveries > 0 || !health_.well();
    // A routine load should not make a calm page flicker.
    if (!troubled && load_->number > 1) {
      JudgeData();
      Explain(fmt::format("Load {} is running.", load_->number));
    } else {
      Say("busy", fmt::format("Load {} is {}", load_->number,
                              load_->recoveries > 0 ? "recovering"
                              : health_.stale       ? "catching up"
                                                    : "running"));
    }
    if (running != status_.steps.end()) {
      Explain(fmt::format("It has been at `{}` for {}.", running->id,
                          Age(now_ - state_.Of(running->id).started)));
    }
  }

  void JudgeFailure(const Problem& problem) {
    const bool waits = problem.on == plan::Alert::On::kOperator;
    // The steps have cards of their own, so the run's message is shown only if it is about more.
    if (problem.steps.empty() ||
        (problem.message.find(problem.steps.front()) == std::string::npos)) {
      verdict_.notes.push_back({"The last run said", problem.message});
      Say("bad", waits ? "Loading has stopped until you decide" : "The last run failed",
          waits ? "Follow the advice below. Nothing runs until then."
                : "Remove the cause below. " + Start());
      return;
    }
    const std::string steps = problem.steps.size() == 1
                                  ? problem.steps.front()
                                  : Counted(std::ssize(problem.steps), "step");
    if (const std::int64_t stopped = Count(replay::StepStatus::Stopped); stopped > 0) {
      Explain(fmt::format("{} {} waiting behind the failure.", Counted(stopped, "step"),
                          stopped == 1 ? "is" : "are"));
    }
    if (Count(replay::StepStatus::InDoubt) > 0) {
      Say("bad", fmt::format("Load {} is in doubt at {}", problem.load, steps),
          "Find out whether the step did its work. If it did, `windlass complete STEP --reason "
          "TEXT`; if not, `windlass requeue STEP`. Nothing runs until then.");
    } else if (waits || (situation_.plan && situation_.plan->manual_resume)) {
      Say("bad", fmt::format("Load {} failed at {}", problem.load, steps),
          "Remove the cause, then `windlass requeue`. Nothing runs until then.");
    } else {
      Say("bad", fmt::format("Load {} failed at {}", problem.load, steps),
          Scheduled() ? "Remove the cause. The next run goes on from the failed step, with the "
                        "same window; `windlass run` does so now."
                      : "Remove the cause. Then `windlass run` goes on from the failed step, with "
                        "the same window.");
    }
  }

  void JudgeData() {
    const std::int64_t gaps = Gaps();
    const bool limited = situation_.plan && situation_.plan->service->stale_after;
    if (health_.stale) {
      Explain(fmt::format("`{}` is furthest behind.", health_.laggard));
      Say("warn", "The data is stale",
          Start() +
              " If it stays stale, compare `stale_after` with the schedule, `lag` and `align`.");
    } else if (gaps > 0) {
      Say("warn", fmt::format("The data has {}", Counted(gaps, "gap")),
          "A discarded load skipped them. Coverage lists each, with the `windlass restate` that "
          "fills it.");
    } else if (Discarded()) {
      Say("warn", fmt::format("Load {} was discarded", state_.load->number), Start());
    } else if (state_.load->state == LoadStatus::Failed) {
      Say("warn", fmt::format("Load {} failed, and blocks nothing", state_.load->number),
          "Remove the cause, then give its command again.");
    } else {
      Say("good", limited ? "The data is fresh" : "All is well");
    }
  }

  const replay::State& state_;
  const Situation& situation_;
  const Time now_;
  const audit::Status status_;
  const Health health_;
  const replay::Load* const load_;  // the unfinished one
  Verdict verdict_;
};

}  // namespace

Verdict VerdictOn(const audit::Reader& reader, const Situation& situation, Time now) {
  return Judge(reader, situation, now).Decide();
}

}  // namespace windlass::server
