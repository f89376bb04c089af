#include "server/schedule.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plan/service.h"

namespace windlass::server {
namespace {

using Outcome = Schedule::Outcome;

plan::Plan PlanWith(plan::Service service, const std::string& zone = "UTC") {
  plan::Plan plan;
  plan.timezone = zone;
  plan.service = std::make_shared<plan::Service>(std::move(service));
  return plan;
}

plan::Plan CronPlan(std::string_view text, const std::string& zone = "UTC") {
  return PlanWith({.cron = *plan::Cron::Parse(text)}, zone);
}

// Waits for the next run, which takes `length`, and returns when it began.
Time RunOnce(Schedule& schedule, Time& now, Duration length, Outcome outcome = Outcome::kSettled) {
  const Time began = std::max(now, schedule.Next(now));
  schedule.Begin(began);
  now = began + length;
  schedule.End(now, outcome);
  return began;
}

TEST(Schedule, KeepsItsBeatAndMergesMissedTicks) {
  Time now = kDay;
  Schedule schedule(PlanWith({.every = kMinute}), now, now);
  std::vector<Time> seconds;
  for (const int length : {10, 200, 5, 5}) {
    seconds.push_back((RunOnce(schedule, now, length * kSecond) - kDay) / kSecond);
  }
  EXPECT_THAT(seconds, testing::ElementsAre(0, 60, 260, 300));
}

TEST(Schedule, RunsOnceOnEachClockChange) {
  const auto runs = [](std::string_view from) {
    Time now = *ParseTime(from);
    Schedule schedule(CronPlan("30 2 * * *", "Europe/Berlin"), now, now);
    const Time first = RunOnce(schedule, now, kMinute);
    return FormatWindow({first, RunOnce(schedule, now, kMinute)});
  };
  EXPECT_EQ(runs("2024-03-30 12:00:00"), "[2024-03-31T01:00:00Z, 2024-04-01T00:30:00Z)");
  EXPECT_EQ(runs("2024-10-26 12:00:00"), "[2024-10-27T00:30:00Z, 2024-10-28T01:30:00Z)");
}

TEST(Schedule, CronRunsAtStartOnlyIfSomethingIsOwed) {
  const Time noon = 10 * kDay + 12 * kHour;
  const plan::Plan plan = CronPlan("0 2 * * *");
  EXPECT_EQ(Schedule(plan, noon, noon - 9 * kHour).Next(noon), noon + 14 * kHour);
  EXPECT_LE(Schedule(plan, noon, noon - 11 * kHour).Next(noon), noon);
  EXPECT_LE(Schedule(plan, noon, std::nullopt).Next(noon), noon);
}

TEST(Schedule, BacksOffToALimitAndStartsAfreshAfterASuccess) {
  Time now = kDay;
  Schedule schedule(PlanWith({.every = kHour}), now, std::nullopt);
  std::vector<Duration> pauses;
  for (int i = 0; i < 10; ++i) {
    RunOnce(schedule, now, 0, i == 8 ? Outcome::kSettled : Outcome::kUnreachable);
    pauses.push_back((schedule.Next(now) - now) / kSecond);
  }
  EXPECT_THAT(pauses, testing::ElementsAre(1, 2, 4, 8, 16, 32, 60, 60, 3600 - 183, 1));
}

TEST(Schedule, AClockSetBackDelaysNothing) {
  Time now = 100 * kDay;
  Schedule schedule(PlanWith({.every = kMinute}), now, std::nullopt);
  RunOnce(schedule, now, 0);
  EXPECT_EQ(schedule.Next(kDay), kDay + kMinute);
}

TEST(Schedule, WithoutOneRunsOnlyWhenAsked) {
  Time now = kDay;
  Schedule schedule(PlanWith({}), now, std::nullopt);
  EXPECT_EQ(schedule.Next(now), kNever);
  schedule.Ask();
  RunOnce(schedule, now, 0, Outcome::kLocked);
  EXPECT_EQ(RunOnce(schedule, now, 0, Outcome::kUnreachable), kDay + kSecond);
  EXPECT_EQ(schedule.Next(now), kNever);
}

}  // namespace
}  // namespace windlass::server
