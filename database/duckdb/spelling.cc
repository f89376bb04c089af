#include "database/duckdb/spelling.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/time/civil_time.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/status.h"
#include "base/take.h"
#include "base/time.h"
#include "database/value_text.h"

namespace windlass::database::duckdb {
namespace {

constexpr absl::CivilDay kFirstDay(1970, 1, 1);
constexpr std::int64_t kDaySeconds = 86400;
// A TIME WITH TIME ZONE keeps this number less its offset, in its last 24 bits.
constexpr std::int64_t kLargestOffset = 16 * 3600 - 1;

std::int64_t TicksPerSecond(int digits) {
  std::int64_t ticks = 1;
  for (int i = 0; i < digits; ++i) ticks *= 10;
  return ticks;
}

void AppendPadded(std::string& text, std::uint64_t number, size_t width) {
  const fmt::format_int digits(number);
  if (digits.size() < width) text.append(width - digits.size(), '0');
  text.append(digits.data(), digits.size());
}

// Returns whether the day is before the year 1.
bool AppendCivil(std::string& text, std::int64_t day) {
  const absl::CivilDay civil = kFirstDay + day;
  AppendPadded(text, civil.year() > 0 ? civil.year() : 1 - civil.year(), 4);
  AppendPadded(text += '-', civil.month(), 2);
  AppendPadded(text += '-', civil.day(), 2);
  return civil.year() <= 0;
}

// Takes from `least` to `most` digits.
std::optional<std::int64_t> TakeNumber(std::string_view& text, size_t least, size_t most) {
  const std::string_view digits = TakeDigits(text);
  if (digits.size() < least || digits.size() > most) return std::nullopt;
  std::int64_t number = 0;
  for (const char digit : digits) number = number * 10 + (digit - '0');
  return number;
}

std::optional<std::int64_t> TakeDay(std::string_view& text) {
  const bool before = text.ends_with(" BC");
  if (before) text.remove_suffix(3);
  const auto year = TakeNumber(text, 4, 7);
  const auto month = TakeChar(text, '-') ? TakeNumber(text, 2, 2) : std::nullopt;
  const auto day = TakeChar(text, '-') ? TakeNumber(text, 2, 2) : std::nullopt;
  if (!year || !month || !day || *year == 0) return std::nullopt;
  const absl::CivilDay civil(before ? 1 - *year : *year, *month, *day);
  if (civil.month() != *month || civil.day() != *day) return std::nullopt;
  return civil - kFirstDay;
}

// H:MM[:SS[.fraction]], with any number of hours.
std::optional<__int128_t> TakeClock(std::string_view& text, int digits) {
  const auto hours = TakeNumber(text, 1, 10);
  const auto minutes = TakeChar(text, ':') ? TakeNumber(text, 2, 2) : std::nullopt;
  const bool has_seconds = TakeChar(text, ':');
  const auto seconds = has_seconds ? TakeNumber(text, 2, 2) : 0;
  if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) return std::nullopt;
  std::string_view fraction = has_seconds && TakeChar(text, '.') ? TakeDigits(text) : "";
  while (fraction.ends_with('0')) fraction.remove_suffix(1);
  const int spare = digits - static_cast<int>(fraction.size());
  if (spare < 0) return std::nullopt;
  return static_cast<__int128_t>(*hours * 3600 + *minutes * 60 + *seconds) *
             TicksPerSecond(digits) +
         static_cast<__int128_t>(*TakeNumber(fraction, 0, 9)) * TicksPerSecond(spare);
}

// All of `text`: Z, or a sign and HH[:MM[:SS]]. In seconds east of UTC.
std::optional<std::int64_t> ParseOffset(std::string_view text) {
  if (text == "Z") return 0;
  const bool west = TakeChar(text, '-');
  if (!west && !TakeChar(text, '+')) return std::nullopt;
  std::int64_t seconds = 0;
  for (const int unit : {3600, 60, 1}) {
    if (unit < 3600 && !TakeChar(text, ':')) break;
    const auto number = TakeNumber(text, 2, 2);
    if (!number || *number > 59) return std::nullopt;
    seconds += *number * unit;
  }
  if (!text.empty()) return std::nullopt;
  return west ? -seconds : seconds;
}

template <typename Number>
std::optional<Number> Within(__int128_t number, Number low, Number high) {
  if (number < low || number > high) return std::nullopt;
  return static_cast<Number>(number);
}

struct SpanUnit {
  std::string_view name;
  size_t field;  // months, days or microseconds
  std::int64_t size;
};

constexpr auto kSpanUnits = std::to_array<SpanUnit>({
    {"year", 0, 12},
    {"mon", 0, 1},
    {"month", 0, 1},
    {"week", 1, 7},
    {"day", 1, 1},
    {"hour", 2, kHour},
    {"minute", 2, kMinute},
    {"min", 2, kMinute},
    {"second", 2, kSecond},
    {"sec", 2, kSecond},
    {"millisecond", 2, kMillisecond},
    {"microsecond", 2, 1},
});

}  // namespace

void AppendDay(std::string& text, std::int32_t day) {
  if (day == INT32_MAX || day == -INT32_MAX) {
    text += day > 0 ? "infinity" : "-infinity";
  } else if (AppendCivil(text, day)) {
    text += " BC";
  }
}

void AppendTimestamp(std::string& text, std::int64_t ticks, int digits, bool in_utc) {
  if (ticks == INT64_MAX || ticks == -INT64_MAX) {
    text += ticks > 0 ? "infinity" : "-infinity";
    return;
  }
  const std::int64_t day = kDaySeconds * TicksPerSecond(digits);
  const std::int64_t rest = ticks % day;
  const bool before = AppendCivil(text, ticks / day - (rest < 0 ? 1 : 0));
  AppendClock(text += ' ', rest < 0 ? rest + day : rest, digits);
  if (in_utc) text += "+00";
  if (before) text += " BC";
}

void AppendClock(std::string& text, std::uint64_t ticks, int digits) {
  const std::uint64_t unit = TicksPerSecond(digits);
  const std::uint64_t seconds = ticks / unit;
  AppendPadded(text, seconds / 3600, 2);
  AppendPadded(text += ':', seconds / 60 % 60, 2);
  AppendPadded(text += ':', seconds % 60, 2);
  if (ticks % unit == 0) return;
  AppendPadded(text += '.', ticks % unit, digits);
  while (text.back() == '0') text.pop_back();
}

void AppendZonedClock(std::string& text, std::uint64_t bits) {
  AppendClock(text, bits >> 24, 6);
  const std::int64_t offset = kLargestOffset - static_cast<std::int64_t>(bits & 0xFFFFFF);
  AppendClock(text += offset < 0 ? '-' : '+', std::abs(offset), 0);
  for (int i = 0; i < 2 && text.ends_with(":00"); ++i) text.resize(text.size() - 3);
}

// A part after a negative one has its sign, or some settings of PostgreSQL would negate it too.
void AppendSpan(std::string& text, const Span& span) {
  const size_t start = text.size();
  bool after_negative = false;
  const auto begin_part = [&](std::int64_t number) {
    if (text.size() > start) text += ' ';
    if (number < 0 || after_negative) text += number < 0 ? '-' : '+';
    after_negative = number < 0;
    const auto bits = static_cast<std::uint64_t>(number);
    return number < 0 ? 0 - bits : bits;
  };
  for (const auto& [number, unit] :
       {std::pair{span.months / 12, "year"}, std::pair{span.months % 12, "mon"},
        std::pair{span.days, "day"}}) {
    if (number == 0) continue;
    const std::uint64_t magnitude = begin_part(number);
    text += fmt::format("{} {}{}", magnitude, unit, number == 1 ? "" : "s");
  }
  if (span.micros != 0 || text.size() == start) AppendClock(text, begin_part(span.micros), 6);
}

std::optional<std::int32_t> ParseDay(std::string_view text) {
  if (text == "infinity" || text == "-infinity") return text[0] == '-' ? -INT32_MAX : INT32_MAX;
  const std::optional<std::int64_t> day = TakeDay(text);
  if (!day || (!text.empty() && text != " 00:00:00")) return std::nullopt;
  return Within<std::int32_t>(*day, 1 - INT32_MAX, INT32_MAX - 1);
}

std::optional<std::int64_t> ParseTimestamp(std::string_view text, int digits) {
  if (text == "infinity" || text == "-infinity") return text[0] == '-' ? -INT64_MAX : INT64_MAX;
  const std::optional<std::int64_t> day = TakeDay(text);
  const auto clock = TakeChar(text, ' ') || TakeChar(text, 'T') ? TakeClock(text, digits) : 0;
  const auto offset = text.empty() ? 0 : ParseOffset(text);
  if (!day || !clock || !offset) return std::nullopt;
  // DuckDB computes in microseconds, also for its coarser types, and from the start of the day.
  const std::int64_t limit = (INT64_MAX - 1) / TicksPerSecond(6 - digits);
  const std::int64_t ticks = TicksPerSecond(digits);
  return Within<std::int64_t>(
      static_cast<__int128_t>(*day * kDaySeconds - *offset) * ticks + *clock,
      -limit + limit % (kDaySeconds * ticks), limit);
}

std::optional<std::int64_t> ParseClock(std::string_view text, int digits) {
  const std::optional<__int128_t> clock = TakeClock(text, digits);
  if (!clock || !text.empty()) return std::nullopt;
  return Within<std::int64_t>(*clock, 0, kDaySeconds * TicksPerSecond(digits));
}

std::optional<std::uint64_t> ParseZonedClock(std::string_view text) {
  const size_t sign = std::min(text.find_first_of("+-Z"), text.size());
  const std::optional<std::int64_t> clock = ParseClock(text.substr(0, sign), 6);
  const std::optional<std::int64_t> offset = ParseOffset(text.substr(sign));
  if (!clock || !offset || std::abs(*offset) > kLargestOffset) return std::nullopt;
  return static_cast<std::uint64_t>(*clock) << 24 | (kLargestOffset - *offset);
}

std::optional<Span> ParseSpan(std::string_view text) {
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(ToAbsl(text)), ' ', absl::SkipEmpty());
  std::array<__int128_t, 3> fields = {};
  for (size_t i = 0; i < words.size(); ++i) {
    std::string_view word = words[i];
    if (const std::optional<std::int64_t> number = ParseInteger(word)) {
      std::string_view name = ++i < words.size() ? std::string_view(words[i]) : "";
      if (name.ends_with('s')) name.remove_suffix(1);
      const auto* unit = std::ranges::find(kSpanUnits, name, &SpanUnit::name);
      if (unit == kSpanUnits.end()) return std::nullopt;
      fields[unit->field] += static_cast<__int128_t>(*number) * unit->size;
      continue;
    }
    const bool negative = TakeChar(word, '-');
    if (!negative) TakeChar(word, '+');
    const std::optional<__int128_t> clock = TakeClock(word, 6);
    if (!clock || !word.empty() || i + 1 < words.size()) return std::nullopt;
    fields[2] += negative ? -*clock : *clock;
  }
  const auto months = Within<std::int32_t>(fields[0], INT32_MIN, INT32_MAX);
  const auto days = Within<std::int32_t>(fields[1], INT32_MIN, INT32_MAX);
  const auto micros = Within<std::int64_t>(fields[2], -INT64_MAX, INT64_MAX);
  if (words.empty() || !months || !days || !micros) return std::nullopt;
  return Span{*months, *days, *micros};
}

}  // namespace windlass::database::duckdb
