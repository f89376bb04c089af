#include "base/moment.h"

#include <absl/strings/match.h>
#include <absl/time/time.h>

#include <array>

#include "base/status.h"
#include "base/take.h"

namespace windlass {
namespace {

bool TakeFixed(std::string_view& text, size_t width, int& value) {
  if (text.size() < width) return false;
  value = 0;
  for (size_t i = 0; i < width; ++i) {
    if (!IsDecimalDigit(text[i])) return false;
    value = value * 10 + (text[i] - '0');
  }
  text.remove_prefix(width);
  return true;
}

void PutFixed(char* place, int width, int value) {
  for (int i = width - 1; i >= 0; --i, value /= 10) place[i] = static_cast<char>('0' + value % 10);
}

std::optional<int> ParseOffset(std::string_view text) {
  TakeChar(text, ' ');
  if (text == "Z" || text == "z" || text == "UTC" || text == "GMT") return 0;
  const bool west = TakeChar(text, '-');
  if (!west && !TakeChar(text, '+')) return std::nullopt;
  std::array<int, 3> parts = {};
  for (int& part : parts) {
    if (!TakeFixed(text, 2, part) || part > 59) return std::nullopt;
    if (text.empty()) break;
    TakeChar(text, ':');
  }
  if (!text.empty() || parts[0] > 23) return std::nullopt;
  return (west ? -1 : 1) * (parts[0] * 3600 + parts[1] * 60 + parts[2]);
}

}  // namespace

std::optional<Moment> Moment::Parse(std::string_view text) {
  Moment moment;
  if (!(TakeFixed(text, 4, moment.year) && TakeChar(text, '-') &&
        TakeFixed(text, 2, moment.month) && TakeChar(text, '-') &&
        TakeFixed(text, 2, moment.day))) {
    return std::nullopt;
  }
  if (TakeChar(text, ' ') || TakeChar(text, 'T')) {
    if (!(TakeFixed(text, 2, moment.hour) && TakeChar(text, ':') &&
          TakeFixed(text, 2, moment.minute))) {
      return std::nullopt;
    }
    if (TakeChar(text, ':')) {
      if (!TakeFixed(text, 2, moment.second)) return std::nullopt;
      if (TakeChar(text, '.')) {
        const std::string_view digits = TakeDigits(text);
        if (digits.empty()) return std::nullopt;
        for (size_t i = 0; i < 6; ++i) {
          moment.micros = moment.micros * 10 + (i < digits.size() ? digits[i] - '0' : 0);
        }
        moment.finer = digits.find_first_not_of('0', 6) != std::string_view::npos;
      }
    }
    if (!text.empty()) moment.offset = ParseOffset(text);
  }
  if ((!text.empty() && !moment.offset) || !moment.Valid()) return std::nullopt;
  return moment;
}

std::optional<Moment> Moment::ByFormat(const std::string& format, std::string_view text) {
  absl::Time parsed;
  if (!absl::ParseTime(format, ToAbsl(text), &parsed, nullptr)) return std::nullopt;
  const absl::TimeZone::CivilInfo utc = absl::UTCTimeZone().At(parsed);
  // This also leaves out Abseil's words for the infinite past and future.
  if (utc.cs.year() < -1 || utc.cs.year() > 10000) return std::nullopt;
  Moment moment{static_cast<int>(utc.cs.year()),
                utc.cs.month(),
                utc.cs.day(),
                utc.cs.hour(),
                utc.cs.minute(),
                utc.cs.second(),
                static_cast<int>(absl::ToInt64Microseconds(utc.subsecond)),
                utc.subsecond % absl::Microseconds(1) != absl::ZeroDuration()};
  for (const char* zoned : {"%z", "%Ez", "%s"}) {
    if (absl::StrContains(format, zoned)) moment.offset = 0;
  }
  return moment;
}

Time Moment::In(const std::string& zone) const {
  absl::TimeZone local;
  WL_CHECK(offset || absl::LoadTimeZone(zone, &local));
  const absl::CivilSecond civil(year, month, day, hour, minute, second);
  return absl::ToUnixMicros(local.At(civil).pre) + micros - offset.value_or(0) * kSecond;
}

bool Moment::Valid() const {
  static constexpr std::array<int, 12> kDays = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1) return false;
  const bool leap = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  return day <= kDays[month - 1] + (leap ? 1 : 0) && hour < 24 && minute < 60 && second < 60;
}

void Moment::AppendDate(std::string& text) const {
  char date[] = "0000-00-00";
  PutFixed(date, 4, year);
  PutFixed(date + 5, 2, month);
  PutFixed(date + 8, 2, day);
  text.append(date, 10);
}

void Moment::AppendTimeOfDay(std::string& text) const {
  char time[] = "00:00:00.000000";
  PutFixed(time, 2, hour);
  PutFixed(time + 3, 2, minute);
  PutFixed(time + 6, 2, second);
  size_t size = 8;
  if (micros != 0) {
    PutFixed(time + 9, 6, micros);
    for (size = 15; time[size - 1] == '0';) --size;
  }
  text.append(time, size);
}

}  // namespace windlass
