#include "database/interval.h"

#include <absl/numeric/int128.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "database/value_text.h"

namespace windlass::database {
namespace {

// An interval is three counts that never carry into each other.
enum IntervalCount : std::uint8_t { kMonths, kDays, kMicros };

struct IntervalUnit {
  IntervalCount count;
  std::int64_t size;
};

constexpr std::int64_t kMicrosInMinute = 60 * kSecond;
constexpr std::int64_t kMicrosInHour = 60 * kMicrosInMinute;

// The smallest unit that the type keeps. The upper half of a modifier has a bit for each field, and
// the lower half has the digits of a second.
IntervalUnit FinestUnit(std::int32_t modifier) {
  if (modifier < 0) return {kMicros, 1};
  const auto has = [modifier](int field) { return (modifier >> (16 + field) & 1) != 0; };
  if (has(12)) {
    std::int64_t size = 1;
    for (int digits = modifier & 0xFFFF; digits < 6; ++digits) size *= 10;
    return {kMicros, size};
  }
  if (has(11)) return {kMicros, kMicrosInMinute};
  if (has(10)) return {kMicros, kMicrosInHour};
  if (has(3)) return {kDays, 1};
  return {kMonths, has(1) ? 1 : 12};
}

std::optional<IntervalUnit> UnitNamed(std::string_view word) {
  // Each word takes the first that it starts with.
  static constexpr auto kUnits = std::to_array<std::pair<std::string_view, IntervalUnit>>({
      {"us", {kMicros, 1}},
      {"micro", {kMicros, 1}},
      {"ms", {kMicros, kMillisecond}},
      {"milli", {kMicros, kMillisecond}},
      {"mil", {kMonths, 12000}},
      {"mon", {kMonths, 1}},
      {"m", {kMicros, kMicrosInMinute}},
      {"s", {kMicros, kSecond}},
      {"h", {kMicros, kMicrosInHour}},
      {"dec", {kMonths, 120}},
      {"d", {kDays, 1}},
      {"w", {kDays, 7}},
      {"y", {kMonths, 12}},
      {"c", {kMonths, 1200}},
  });
  for (const auto& [start, unit] : kUnits) {
    if (word.starts_with(start)) return unit;
  }
  return std::nullopt;
}

// Whether `number` of `unit` is a whole number of `finest`. As in PostgreSQL, the fraction of a
// month is in days, 30 to the month, and that of a day is in time. That of a year is in months.
bool IsWholeIn(std::string_view number, IntervalUnit unit, IntervalUnit finest) {
  constexpr std::int64_t kOne = 1'000'000'000;
  std::optional<Decimal> parsed = Decimal::Parse(number);
  if (!parsed || parsed->fraction_digits() > 9 || parsed->point > 18) return false;
  absl::int128 amount = 0;
  for (std::int64_t i = 0; i < parsed->point + 9; ++i) {
    amount = amount * 10 + (i < parsed->size() ? parsed->digits[i] - '0' : 0);
  }
  amount *= unit.size;
  if (unit.count == kMonths && unit.size > 1 && amount % kOne != 0) return false;
  if (unit.count > finest.count) return amount == 0;
  for (int count = unit.count; count < finest.count; ++count) {
    amount = amount % kOne * (count == kMonths ? 30 : 24 * kMicrosInHour);
  }
  return amount % (absl::int128(finest.size) * kOne) == 0;
}

// Its numbers, its words and each other character, without spaces.
std::vector<std::string_view> IntervalTokens(std::string_view text) {
  const auto numeric = [](char c) { return absl::ascii_isdigit(c) || c == '.'; };
  std::vector<std::string_view> tokens;
  for (size_t at = 0; at < text.size();) {
    const size_t first = at++;
    while (at < text.size() &&
           ((numeric(text[first]) && numeric(text[at])) ||
            (absl::ascii_isalpha(text[first]) && absl::ascii_isalpha(text[at])))) {
      ++at;
    }
    if (!absl::ascii_isspace(text[first])) tokens.push_back(text.substr(first, at - first));
  }
  return tokens;
}

}  // namespace

std::string_view IntervalMisfit(std::string_view text, std::int32_t modifier) {
  // Without a fraction, every number is whole microseconds. ISO 8601 may have an exponent.
  if (modifier < 0 && text.find('.') == std::string_view::npos && !text.starts_with('P')) return {};
  const IntervalUnit finest = FinestUnit(modifier);
  const std::string lower = absl::AsciiStrToLower(ToAbsl(text));
  const std::vector<std::string_view> tokens = IntervalTokens(lower);
  const auto token = [&tokens](size_t at) { return at < tokens.size() ? tokens[at] : ""; };
  const auto number = [&](size_t at) { return Decimal::Parse(token(at)).has_value(); };
  bool iso_date = false;  // where `M` is months
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (token(at) == "p") iso_date = true;
    if (token(at).ends_with('t')) iso_date = false;
    if (!number(at)) continue;
    std::optional<IntervalUnit> unit;
    if (token(at + 1) == ":" || token(at - 1) == ":") {
      // Hours, minutes and seconds; but "1:30.5" is minutes and seconds.
      const bool last = token(at + 1) != ":";
      const bool seconds =
          last && (token(at - 3) == ":" || token(at).find('.') != std::string_view::npos);
      unit = {kMicros, seconds ? kSecond : token(at - 1) == ":" ? kMicrosInMinute : kMicrosInHour};
    } else if (!token(at + 1).empty() && absl::ascii_isalpha(token(at + 1)[0]) &&
               token(at + 1) != "ago") {
      unit =
          iso_date && token(at + 1)[0] == 'm' ? IntervalUnit{kMonths, 1} : UnitNamed(token(at + 1));
    } else if (token(at + 2) == ":" || token(at + 3) == ":") {
      unit = {kDays, 1};  // "3 4:05:06"
    } else if (token(at + 1) == "-" && number(at + 2) && !iso_date) {
      unit = {kMonths, 12};  // "1-6"
    } else if (token(at - 1) == "-" && number(at - 2) && !iso_date) {
      unit = {kMonths, 1};
    } else if (!iso_date) {
      unit = finest.count == kMicros && finest.size < kSecond ? IntervalUnit{kMicros, kSecond}
                                                              : finest;
    }
    if (!unit) return "is not an interval that windlass can read";
    if (!IsWholeIn(token(at), *unit, finest)) return "would be cut or rounded";
  }
  return {};
}

}  // namespace windlass::database
