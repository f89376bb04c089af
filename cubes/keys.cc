#include "cubes/keys.h"

#include <absl/numeric/int128.h>
#include <absl/strings/numbers.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cmath>

#include "base/status.h"

namespace windlass::cubes {
namespace {

// The years 1 to 9999. Both ends are common stand-ins for "unknown", and a partition around one
// reaches past it.
constexpr Time kFirstKeyTime = -62135596800 * kSecond;
constexpr Time kLastKeyTime = 253402300800 * kSecond - 1;

bool IsTypedTime(KeyForm form) { return form == KeyForm::kInstant || form == KeyForm::kTimestamp; }

bool ByWallClock(KeyForm form) {
  return form == KeyForm::kTimestamp || form == KeyForm::kSqlText || form == KeyForm::kIsoText;
}

absl::TimeZone ZoneNamed(const std::string& name) {
  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(name, &zone));
  return zone;
}

std::string WallClockText(Time key, const char* format) {
  return absl::FormatTime(format, absl::FromUnixMicros(key), absl::UTCTimeZone());
}

std::int64_t UnitOf(KeyForm form) {
  return form == KeyForm::kUnix ? kSecond : form == KeyForm::kUnixMs ? kMillisecond : 1;
}

// A literal without the quotes that it may have.
std::string Unquoted(const std::string& literal) {
  const bool quoted = literal.size() >= 2 && literal.front() == '\'';
  return quoted ? literal.substr(1, literal.size() - 2) : literal;
}

}  // namespace

std::string KeyLiteral(KeyForm form, std::int64_t key) {
  WL_CHECK(!IsTypedTime(form));
  if (form == KeyForm::kSqlText || form == KeyForm::kIsoText) {
    if (key < kFirstKeyTime) return "'0000-00'";
    if (key > kLastKeyTime) return "'9999-99'";
    // The shortest spelling sorts before every other of the same time.
    std::string format = "'%E4Y-%m-%d";
    if (key % kDay != 0) format += form == KeyForm::kSqlText ? " %H:%M" : "T%H:%M";
    if (key % kMinute != 0) format += ":%E*S";
    return WallClockText(key, (format + "'").c_str());
  }
  const std::int64_t unit = UnitOf(form);
  return std::to_string(key / unit + (key % unit > 0 ? 1 : 0));
}

std::string KeyLiteral(const sql::CubeSql& fragments, KeyForm form, std::int64_t key) {
  if (!IsTypedTime(form)) return KeyLiteral(form, key);
  const sql::CubeSql::Keys& keys = fragments.keys;
  if (key < kFirstKeyTime || (key > kLastKeyTime && keys.times_end_in_9999)) return "";
  const std::string text = WallClockText(key, "%E4Y-%m-%d %H:%M:%E*S");
  return form == KeyForm::kInstant ? keys.instant(text) : keys.timestamp(text);
}

std::string AtLeast(const std::string& column, const std::string& bound, std::int64_t key) {
  if (bound.empty()) return key < 0 ? column + " IS NOT NULL" : "1 = 0";
  return column + " >= " + bound;
}

std::string Below(const std::string& column, const std::string& bound, std::int64_t key) {
  if (bound.empty()) return key < 0 ? "1 = 0" : column + " IS NOT NULL";
  return column + " < " + bound;
}

std::string KeyText(const sql::CubeSql& fragments, KeyForm form, const std::string& value) {
  return form == KeyForm::kInteger ? fragments.keys.number_text(value)
                                   : fragments.keys.time_text(value);
}

std::optional<std::int64_t> ParseKey(KeyForm form, const std::string& text) {
  if (form == KeyForm::kSqlText || form == KeyForm::kIsoText) return ParseTime(Unquoted(text));
  std::int64_t key = 0;
  if (double real = 0; !absl::SimpleAtoi(text, &key)) {
    if (!absl::SimpleAtod(text, &real) || !(std::abs(real) < 0x1p53)) return std::nullopt;
    key = static_cast<std::int64_t>(std::floor(real));
  }
  // No half-open range of integers holds the highest.
  if (__builtin_mul_overflow(key, UnitOf(form), &key) || key == INT64_MAX) return std::nullopt;
  return key;
}

std::int64_t KeyOf(KeyForm form, const Scalar& bound, const std::string& zone) {
  const auto* instant = std::get_if<Instant>(&bound);
  if (instant == nullptr) return std::get<std::int64_t>(bound);
  if (!ByWallClock(form)) return instant->time;
  return instant->time + ZoneNamed(zone).At(absl::FromUnixMicros(instant->time)).offset * kSecond;
}

std::string ShowKey(KeyForm form, std::int64_t key, const std::string& zone) {
  if (form == KeyForm::kInteger) return std::to_string(key);
  Time time = std::clamp(key, kFirstKeyTime, kLastKeyTime);
  if (ByWallClock(form)) {
    time = ParseTime(WallClockText(time, "%E4Y-%m-%d %H:%M:%E*S"), zone).value_or(time);
  }
  return FormatTime(std::clamp(time, kFirstKeyTime, kLastKeyTime));
}

std::string ShowLiteral(const std::string& literal, const std::string& zone) {
  std::string text = Unquoted(literal);
  if (const std::optional<Time> time = ParseTime(text, zone)) return FormatTime(*time);
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

KeySpan PartitionFor(std::int64_t key, const KeySpan& gap, std::int64_t size) {
  WL_CHECK(size > 0);
  const absl::int128 anchor = gap.from.value_or(gap.to.value_or(0));
  const absl::int128 from = key - ((key - anchor) % size + size) % size;
  return {
      static_cast<std::int64_t>(std::max<absl::int128>(from, gap.from.value_or(INT64_MIN))),
      static_cast<std::int64_t>(std::min<absl::int128>(from + size, gap.to.value_or(INT64_MAX)))};
}

}  // namespace windlass::cubes
