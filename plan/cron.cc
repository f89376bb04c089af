#include "plan/cron.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "plan/keys.h"

namespace windlass::plan {
namespace {

struct CronField {
  std::string_view title;
  int least;
  int most;
  std::string_view names;  // of the values from `least` on
};
constexpr std::array<CronField, 5> kCronFields{
    {{"minute", 0, 59},
     {"hour", 0, 23},
     {"day", 1, 31},
     {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
     {"weekday", 0, 7, "sun mon tue wed thu fri sat"}}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kCronShorthands{
    {{"@hourly", "0 * * * *"},
     {"@daily", "0 0 * * *"},
     {"@midnight", "0 0 * * *"},
     {"@weekly", "0 0 * * 0"},
     {"@monthly", "0 0 1 * *"},
     {"@yearly", "0 0 1 1 *"},
     {"@annually", "0 0 1 1 *"}}};

std::optional<int> CronValue(const CronField& field, const std::string& text) {
  const std::vector<std::string_view> names = Words(field.names);
  if (const auto name = std::ranges::find(names, text); name != names.end()) {
    return field.least + static_cast<int>(name - names.begin());
  }
  int value = 0;
  if (!absl::SimpleAtoi(text, &value) || value < field.least || value > field.most) return {};
  return value;
}

// Sets the bits of "*", "a" or "a-b", each maybe followed by "/step".
bool AddCronRange(const CronField& field, const std::string& text, std::bitset<60>& bits) {
  const std::vector<std::string> parts = absl::StrSplit(text, '/');
  const std::vector<std::string> ends = absl::StrSplit(parts.front(), '-');
  int step = 1;
  if (parts.size() > 2 || ends.size() > 2) return false;
  if (parts.size() == 2 && (!absl::SimpleAtoi(parts[1], &step) || step < 1 || step > field.most)) {
    return false;
  }
  const bool all = parts.front() == "*";
  const std::optional<int> from = all ? field.least : CronValue(field, ends.front());
  const bool open = all || (ends.size() == 1 && parts.size() == 2);
  std::optional<int> to = open ? field.most : CronValue(field, ends.back());
  if (field.title == "weekday" && to == 0 && from > 0) to = 7;  // "fri-sun"
  if (!from || !to || *from > *to) return false;
  for (int value = *from; value <= *to; value += step) bits.set(value);
  return true;
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(std::string_view text) {
  Cron cron;
  cron.text_ = text;
  std::string spelling = absl::AsciiStrToLower(absl::StripAsciiWhitespace(ToAbsl(text)));
  for (const auto& [shorthand, meaning] : kCronShorthands) {
    if (spelling == shorthand) spelling = meaning;
  }
  const std::vector<std::string> words =
      absl::StrSplit(spelling, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != kCronFields.size()) {
    return BadInput(fmt::format("it needs five fields (minute, hour, day, month, weekday), not {}",
                                words.size()));
  }
  const std::array bits = {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_,
                           &cron.weekdays_};
  for (size_t i = 0; i < words.size(); ++i) {
    const CronField& field = kCronFields[i];
    for (const absl::string_view range : absl::StrSplit(words[i], ',')) {
      if (AddCronRange(field, std::string(range), *bits[i])) continue;
      return BadInput(
          fmt::format("the {} `{}` is not `*`, a value from {} to {}, a range or a step",
                      field.title, ToStd(range), field.least, field.most));
    }
  }
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.either_day_ = !words[2].starts_with('*') && !words[4].starts_with('*');
  // Every date of a leap year falls on every weekday in some year.
  for (absl::CivilDay day(2000, 1, 1); day.year() == 2000; ++day) {
    if (cron.months_[day.month()] && (cron.either_day_ || cron.days_[day.day()])) return cron;
  }
  return BadInput("none of its months has that day");
}

bool Cron::MatchesDay(int month, int day, int weekday) const {
  return months_[month] &&
         (either_day_ ? days_[day] || weekdays_[weekday] : days_[day] && weekdays_[weekday]);
}

Time Cron::Next(Time after, const std::string& zone) const {
  absl::TimeZone clocks;
  WL_CHECK(absl::LoadTimeZone(zone, &clocks));
  Time next = kNever;
  const auto offer = [&](absl::Time tick) {
    if (const Time time = absl::ToUnixMicros(tick); time > after) next = std::min(next, time);
  };
  // Clocks may go back over midnight, so the days on both sides count too.
  for (absl::CivilDay day = absl::ToCivilDay(absl::FromUnixMicros(after), clocks) - 1;
       absl::ToUnixMicros(clocks.At(day).trans) < next; ++day) {
    const int weekday = (static_cast<int>(absl::GetWeekday(day)) + 1) % 7;
    if (!MatchesDay(day.month(), day.day(), weekday)) continue;
    for (absl::CivilMinute minute = day; absl::CivilDay(minute) == day; ++minute) {
      if (!hours_[minute.hour()] || !minutes_[minute.minute()]) continue;
      const absl::TimeZone::TimeInfo info = clocks.At(minute);
      offer(info.kind == absl::TimeZone::TimeInfo::SKIPPED ? info.trans : info.pre);
      if (info.kind == absl::TimeZone::TimeInfo::REPEATED && hours_.count() == 24) offer(info.post);
    }
  }
  return next;
}

}  // namespace windlass::plan
