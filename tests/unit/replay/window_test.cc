#include "replay/window.h"

#include <gtest/gtest.h>

#include <random>

#include "replay/next.h"

namespace windlass::replay {
namespace {

Time At(std::string_view text) { return ParseTime(text).value(); }

TEST(Target, TakesLagThenUntilThenAlign) {
  plan::Plan plan;
  EXPECT_EQ(Target(plan, At("2005-05-25T10:00:30.7Z"), {}), At("2005-05-25T10:00:20Z"));
  EXPECT_EQ(Target(plan, At("2005-05-25T10:00Z"), At("2005-05-24T09:00Z")),
            At("2005-05-24T09:00Z"));
  plan.align = kHour;
  EXPECT_EQ(Target(plan, At("1969-12-31T22:30Z"), {}), At("1969-12-31T22:00Z"));
  plan.timezone = "Asia/Kolkata";
  EXPECT_EQ(Target(plan, At("2005-05-25T10:10Z"), {}), At("2005-05-25T09:30Z"));
  plan.align = kDay;
  EXPECT_EQ(Target(plan, At("2005-05-25T10:10Z"), {}), At("2005-05-24T18:30Z"));
}

TEST(LoadEnd, WholeDaysStayWholeAcrossBothClockChanges) {
  const plan::Plan plan{.timezone = "America/New_York", .align = kDay, .max_window = kDay};
  EXPECT_EQ(LoadEnd(plan, At("2021-03-14T05:00Z"), kNever, At("2022-01-01")),
            At("2021-03-15T04:00Z"));
  EXPECT_EQ(LoadEnd(plan, At("2021-11-07T04:00Z"), kNever, At("2022-01-01")),
            At("2021-11-08T05:00Z"));
}

// New York's 01:00 to 02:00 came twice on 7 November 2021, from 05:00 to 07:00 UTC.
TEST(LoadEnd, EndsBeforeOrAfterARepeatedHour) {
  plan::Plan plan;
  plan.sources["shop"].timezone = "America/New_York";
  const Time before = At("2021-11-07T05:00Z");
  const Time after = At("2021-11-07T07:00Z");
  EXPECT_EQ(LoadEnd(plan, before - kHour, kNever, before + kHour), before);
  EXPECT_EQ(LoadEnd(plan, before, kNever, after - kSecond), before);
  EXPECT_EQ(LoadEnd(plan, before, kNever, after), after);
  plan.max_window = 10 * kMinute;
  EXPECT_EQ(LoadEnd(plan, before, kNever, after + kHour), after);
}

TEST(LoadEnd, AlwaysReachesTheTargetWithoutEndingInARepeatedHour) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    plan::Plan plan{.max_window = static_cast<Duration>(1 + random() % 300) * kMinute};
    plan.warehouse.timezone = "America/New_York";
    plan.sources["shop"].timezone = "America/Chicago";
    const Time target = At("2021-11-08");
    for (Time begin = At("2021-11-07"); begin < target;) {
      const Time end = LoadEnd(plan, begin, kNever, target);
      ASSERT_GT(end, begin);
      ASSERT_LE(end, target);
      ASSERT_TRUE(end <= At("2021-11-07T05:00Z") || end >= At("2021-11-07T08:00Z"))
          << FormatTime(end);
      begin = end;
    }
  }
}

TEST(IsRetryable, MatchesCodesAndClassesOnly) {
  const plan::Retry policy{.errors = {"08", "40P01", "exit:3", "SQLITE_BUSY"}};
  for (const char* code : {"08006", "40P01", "exit:3", "SQLITE_BUSY", "SQLITE_BUSY_SNAPSHOT"}) {
    EXPECT_TRUE(IsRetryable(policy, code)) << code;
  }
  for (const char* code : {"", "40001", "exit:30", "timeout", "080"}) {
    EXPECT_FALSE(IsRetryable(policy, code)) << code;
  }
}

}  // namespace
}  // namespace windlass::replay
