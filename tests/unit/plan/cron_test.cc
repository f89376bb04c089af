#include "plan/cron.h"

#include <gtest/gtest.h>

#include <vector>

namespace windlass::plan {
namespace {

TEST(Cron, TicksByTheClocksOfTheZone) {
  struct Case {
    const char* expression;
    const char* zone;
    std::vector<const char*> times;  // in UTC: a start, then the ticks
  };
  // Paris skipped 02:00 to 03:00 on 2024-03-31 at 01:00Z, and repeated it on 2024-10-27 from
  // 01:00Z.
  const std::vector<Case> cases = {
      {"*/20 9-10 * * *", "UTC", {"2024-01-01 10:20", "2024-01-01 10:40", "2024-01-02 09:00"}},
      {"@monthly", "Asia/Kolkata", {"2024-01-15", "2024-01-31 18:30", "2024-02-29 18:30"}},
      {"0 0 29 feb *", "UTC", {"2096-03-01", "2104-02-29"}},
      {"0 0 13 * FRI", "UTC", {"2024-01-11", "2024-01-12", "2024-01-13", "2024-01-19"}},
      {"0 0 */2 * 7", "UTC", {"2024-01-01", "2024-01-07", "2024-01-21"}},
      {"0 0 * * sat-sun", "UTC", {"2024-01-01", "2024-01-06", "2024-01-07", "2024-01-13"}},
      {"15,30 2 * * *",
       "Europe/Paris",
       {"2024-03-30 12:00", "2024-03-31 01:00", "2024-04-01 00:15"}},
      {"30 2 * * *", "Europe/Paris", {"2024-10-26 12:00", "2024-10-27 00:30", "2024-10-28 01:30"}},
      {"30 * * * *",
       "Europe/Paris",
       {"2024-10-27 00:00", "2024-10-27 00:30", "2024-10-27 01:30", "2024-10-27 02:30"}},
      {"0 * * * *", "Europe/Paris", {"2024-03-31 00:00", "2024-03-31 01:00", "2024-03-31 02:00"}},
      // Santiago skipped midnight itself.
      {"@daily", "America/Santiago", {"2024-09-07 12:00", "2024-09-08 04:00", "2024-09-09 03:00"}},
  };
  for (const Case& c : cases) {
    const absl::StatusOr<Cron> cron = Cron::Parse(c.expression);
    ASSERT_TRUE(cron.ok()) << cron.status();
    for (size_t i = 1; i < c.times.size(); ++i) {
      EXPECT_EQ(FormatTime(cron->Next(*ParseTime(c.times[i - 1]), c.zone)),
                FormatTime(*ParseTime(c.times[i])))
          << c.expression;
    }
  }
}

TEST(Cron, RefusesWhatCannotTick) {
  for (const char* text : {"", "* * * *", "0 * * * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *",
                           "1,,2 * * * *", "0 0 30 feb *", "0 0 L * *", "@reboot"}) {
    EXPECT_FALSE(Cron::Parse(text).ok()) << text;
  }
}

}  // namespace
}  // namespace windlass::plan
