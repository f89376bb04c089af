// Five-field cron expressions.
#pragma once

#include <bitset>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace windlass::plan {

class Cron {
 public:
  // Reads "minute hour day month weekday" with lists, ranges, steps and English names, or a
  // shorthand such as "@daily". Refuses an expression that matches no day.
  static absl::StatusOr<Cron> Parse(std::string_view text);

  // The first tick later than `after`, by the clocks of `zone`, an IANA name that exists.
  // A time that the clocks skip ticks at the moment they jump. One that they repeat ticks once, the
  // first time, unless the expression matches every hour: then it ticks both times.
  Time Next(Time after, const std::string& zone) const;

  const std::string& text() const { return text_; }

 private:
  using Field = std::bitset<60>;

  bool MatchesDay(int month, int day, int weekday) const;

  std::string text_;
  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;           // Sunday is 0
  bool either_day_ = false;  // neither day field begins with `*`, so one match is enough
};

}  // namespace windlass::plan
