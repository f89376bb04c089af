#include "audit/assessment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "audit/slowdown.h"

namespace windlass::audit {
namespace {

using replay::Lag;
using replay::LoadStatus;
using replay::StepStatus;

constexpr Time kNow = 1000 * kDay;

// Load 7 has just loaded `a` and `b` up to a minute ago.
Evidence Calm() {
  Evidence evidence{.stale_after = kHour};
  replay::Load& load = evidence.status.load.emplace();
  load.number = 7;
  load.state = LoadStatus::Completed;
  load.closed = true;
  load.started = kNow - 10 * kSecond;
  load.ended = evidence.status.last_run.emplace().ended = kNow - 5 * kSecond;
  for (const char* id : {"fact/a", "fact/b"}) {
    evidence.status.steps.push_back({id, StepStatus::Completed, kNow - kMinute, 1});
  }
  return evidence;
}

using Change = std::function<void(Evidence&)>;

StepStanding& SecondStep(Evidence& evidence) { return evidence.status.steps[1]; }

Change Unfinished(LoadStatus load, StepStatus step) {
  return [=](Evidence& e) {
    e.status.load->closed = false;
    e.status.load->state = load;
    e.status.load->ended = load == LoadStatus::Running ? 0 : kNow - kSecond;
    if (load == LoadStatus::Running) e.status.holder = "a run";
    SecondStep(e).state = step;
    SecondStep(e).started = e.status.load->started;
  };
}
Change Exited(int code, const std::string& message) {
  return [=](Evidence& e) {
    e.status.last_run->ended = kNow;
    e.status.last_run->exit_code = code;
    e.status.last_run->message = message;
  };
}
Change Aged(Duration age) {
  return [=](Evidence& e) { SecondStep(e).watermark = kNow - age; };
}

struct Situation {
  const char* name;
  std::vector<Change> changes;
  const char* health;
  Tone tone;
  const char* headline;
  bool held = false;
};

namespace changes {
const Change no_limit = [](Evidence& e) { e.stale_after.reset(); };
const Change manual = [](Evidence& e) { e.manual_resume = true; };
const Change recovery = [](Evidence& e) { e.status.load->recoveries = 1; };
const Change streak = [](Evidence& e) { SecondStep(e).streak.emplace(); };
const Change broken = [](Evidence& e) { e.circumstances.plan_error = "a mistake"; };
const Change gap = [](Evidence& e) { SecondStep(e).gaps = 1; };
const Change released = [](Evidence& e) { e.status.load->released = true; };
const Change second_retry = [](Evidence& e) {
  SecondStep(e).retries = 2;
  SecondStep(e).most_retries = 3;
};
const Change hung = [](Evidence& e) {
  e.usual = kSecond;
  e.status.load->started = SecondStep(e).started = kNow - 10 * kMinute;
};
const Change running = Unfinished(LoadStatus::Running, StepStatus::Running);
const Change failed = Unfinished(LoadStatus::Failed, StepStatus::Failed);
const Change killed = Unfinished(LoadStatus::Interrupted, StepStatus::Queued);
const Change said_b = Exited(1, "step `fact/b` failed");
const Change apart = [](Evidence& e) { e.status.apart = true; };
const Change isolated = [](Evidence& e) {
  e.status.apart = e.status.isolate = true;
  SecondStep(e).state = StepStatus::Failed;
  SecondStep(e).failing_since = kNow - 7 * kDay;
  SecondStep(e).watermark = kNow - 7 * kDay;
  SecondStep(e).standing = {.why = Lag::kFailed, .behind = true, .root = Lag::kFailed};
};
const Change doubted = [](Evidence& e) { SecondStep(e).state = StepStatus::InDoubt; };
// The last midnight is 12 hours ago.
const Change daily = [](Evidence& e) {
  SecondStep(e).standing = {.why = Lag::kBoundary, .reachable = kNow - 12 * kHour};
};
const Change left_out = [](Evidence& e) {
  SecondStep(e).standing = {.why = Lag::kNotSelected, .behind = true};
};
const auto follows = [](bool has_run) -> Change {
  return [=](Evidence& e) {
    e.status.followed.plan = "up";
    if (has_run) e.status.followed.watermark = kNow - kMinute;
  };
};
}  // namespace changes

std::vector<Situation> Situations() {
  using namespace changes;
  using enum Tone;
  return {
      {"calm", {}, "ok", kGood, "The data is fresh"},
      {"new", {[](Evidence& e) { e.status = {}; }}, "ok", kIdle, "Nothing is loaded yet"},
      {"stale", {Aged(2 * kHour)}, "stale", kWarn, "The data is stale"},
      {"young", {no_limit}, "ok", kGood, "The data is less than an hour old"},
      {"old", {no_limit, Aged(329 * kDay)}, "ok", kIdle, "The data is 329d old"},
      {"gap", {gap}, "ok", kWarn, "The data has 1 gap"},
      {"broken plan", {broken}, "ok", kWarn, "The plan is broken"},
      {"reset",
       {[](Evidence& e) { e.status.reset_asked = true; }},
       "ok",
       kWarn,
       "A reset waits for the next run"},
      {"routine load", {running}, "ok", kGood, "The data is fresh"},
      {"load without a limit", {running, no_limit}, "ok", kBusy, "Load 7 is running"},
      {"hung", {running, hung}, "ok", kWarn, "Load 7 is taking longer than usual"},
      {"catching up",
       {running, Aged(kDay)},
       "stale",
       kWarn,
       "The data is stale, and load 7 is running"},
      {"retry", {running, second_retry}, "ok", kWarn, "Load 7 is failing at fact/b: retry 2 of 3"},
      {"failed beside others",
       {Unfinished(LoadStatus::Running, StepStatus::Failed)},
       "failure",
       kBad,
       "Load 7 is failing at fact/b"},
      {"failed", {failed, said_b}, "failure", kBad, "Load 7 failed at fact/b"},
      {"failed, with a broken plan",
       {failed, said_b, broken},
       "failure",
       kBad,
       "Load 7 failed at fact/b"},
      {"tried again",
       {running, recovery, said_b, streak},
       "failure",
       kBad,
       "Load 7 is failing at fact/b"},
      {"mended",
       {Unfinished(LoadStatus::Running, StepStatus::Completed), recovery, said_b},
       "failure",
       kWarn,
       "Load 7 is recovering from a failure"},
      {"failed, manual",
       {failed, said_b, manual},
       "failure",
       kBad,
       "Load 7 failed at fact/b",
       true},
      {"requeued",
       {Unfinished(LoadStatus::Failed, StepStatus::Queued), said_b, manual, released},
       "failure",
       kWarn,
       "Load 7 is ready to go on"},
      {"killed", {killed}, "ok", kWarn, "Load 7 was cut short"},
      {"recovering", {running, recovery}, "ok", kBusy, "Load 7 is recovering"},
      {"killed twice", {killed, recovery}, "failure", kBad, "The last run failed"},
      {"killed, manual",
       {killed, manual},
       "operator",
       kBad,
       "Load 7 was cut short, and waits for you",
       true},
      {"in doubt",
       {Unfinished(LoadStatus::Interrupted, StepStatus::InDoubt)},
       "operator",
       kBad,
       "Load 7 is in doubt at fact/b",
       true},
      {"unreachable",
       {Exited(1, "the warehouse cannot be used")},
       "failure",
       kBad,
       "The last run failed"},
      {"restored",
       {Exited(3, "the warehouse is behind")},
       "operator",
       kBad,
       "Loading has stopped until you decide"},
      {"isolated", {isolated, said_b}, "failure", kBad, "fact/b is failing"},
      {"isolated, after a run that left it out", {isolated}, "failure", kBad, "fact/b is failing"},
      {"isolated, and tried again",
       {isolated, said_b, running},
       "failure",
       kBad,
       "fact/b is failing"},
      {"isolated, manual", {isolated, manual}, "operator", kBad, "fact/b is failing"},
      {"isolated, in doubt", {isolated, doubted}, "operator", kBad, "fact/b is in doubt"},
      {"daily, at noon", {apart, daily, Aged(12 * kHour)}, "ok", kGood, "The data is fresh"},
      {"daily, without a limit",
       {apart, daily, Aged(12 * kHour), no_limit},
       "ok",
       kGood,
       "The data is less than an hour old"},
      {"daily, a day late", {apart, daily, Aged(36 * kHour)}, "stale", kWarn, "The data is stale"},
      {"not selected", {apart, left_out}, "ok", kWarn, "fact/b is behind"},
      {"following", {follows(true)}, "ok", kGood, "The data is fresh"},
      {"following nothing", {follows(false)}, "ok", kWarn, "Loading waits for the plan up"},
      {"locked out", {Exited(4, "another windlass is at work")}, "ok", kGood, "The data is fresh"}};
}

TEST(Assess, GivesEachSituationItsVerdict) {
  for (const Situation& situation : Situations()) {
    SCOPED_TRACE(situation.name);
    Evidence evidence = Calm();
    for (const Change& change : situation.changes) change(evidence);
    const Assessment verdict = Assess(evidence, kNow);
    EXPECT_EQ(verdict.health(), situation.health);
    EXPECT_EQ(Name(verdict.tone), Name(situation.tone));
    EXPECT_EQ(verdict.headline, situation.headline);
    EXPECT_EQ(verdict.held, situation.held);
  }
}

// The page and /healthz agree in any two situations at once, and the streaks do not sway /healthz.
TEST(Assess, NeverLooksCalmerThanItsHealth) {
  const std::vector<Situation> situations = Situations();
  for (const Situation& one : situations) {
    for (const Situation& other : situations) {
      if (std::string_view(one.name) == "new") continue;
      SCOPED_TRACE(std::string(one.name) + " + " + other.name);
      Evidence evidence = Calm();
      for (const Change& change : one.changes) change(evidence);
      for (const Change& change : other.changes) change(evidence);
      const Assessment verdict = Assess(evidence, kNow);
      EXPECT_TRUE(verdict.well() || verdict.tone >= Tone::kWarn) << verdict.headline;
      for (StepStanding& step : evidence.status.steps) step.streak.reset();
      EXPECT_EQ(Assess(evidence, kNow).health(), verdict.health());
    }
  }
}

TEST(Assess, StaleDataIsNewsUnlessAnIsolatedFailureAccountsForIt) {
  const std::vector<Situation> situations = Situations();
  const auto isolated =
      std::ranges::find(situations, std::string_view("isolated"), &Situation::name);
  Evidence evidence = Calm();
  for (const Change& change : isolated->changes) change(evidence);
  EXPECT_TRUE(Assess(evidence, kNow).stale_by_run);
  EXPECT_FALSE(Assess(evidence, kNow + kDay).stale_by_run);
}

TEST(Assess, AMirrorIsNoFresherThanItsCopy) {
  Evidence evidence = Calm();
  SecondStep(evidence).instant = kNow;
  EXPECT_EQ(Assess(evidence, kNow).loaded_to, kNow - kMinute);
  SecondStep(evidence).instant = kNow - kDay;  // and `complete` has moved its watermark since
  EXPECT_EQ(Assess(evidence, kNow).health(), "stale");
}

TEST(FindSlowdown, FindsWhereAStepBecameSlowForGood) {
  const auto first = [](std::vector<Duration> seconds) {
    for (Duration& duration : seconds) duration *= kSecond;
    const std::optional<Slowdown> found = FindSlowdown(seconds);
    return found ? static_cast<int>(found->first) : -1;
  };
  EXPECT_EQ(first({1, 1, 1, 5, 6, 5, 5, 5, 5}), 3);
  EXPECT_EQ(first({1, 9, 1, 1, 5}), 4);
  EXPECT_EQ(first({1, 1, 1, 5, 1}), -1);
  EXPECT_EQ(first({2, 2, 2, 3, 4}), -1);
  EXPECT_EQ(first({1, 1, 5}), -1);
  EXPECT_FALSE(FindSlowdown(std::vector<Duration>{1, 1, 1, 50 * kMillisecond}));
}

}  // namespace
}  // namespace windlass::audit
