#include "base/time.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>

#include "base/moment.h"
#include "base/status.h"

namespace windlass {
namespace {

template <typename Clock>
Time ReadClock() {
  using std::chrono::microseconds;
  return std::chrono::duration_cast<microseconds>(Clock::now().time_since_epoch()).count();
}

struct DurationUnit {
  std::string_view name;
  Duration length;
};
// "ms" stands before "m", which it begins with.
constexpr std::array<DurationUnit, 7> kDurationUnits{{{"us", 1},
                                                      {"ms", kMillisecond},
                                                      {"s", kSecond},
                                                      {"m", kMinute},
                                                      {"h", kHour},
                                                      {"d", kDay},
                                                      {"w", 7 * kDay}}};

}  // namespace

Time WallTime() { return ReadClock<std::chrono::system_clock>(); }

Time SteadyTime() { return ReadClock<std::chrono::steady_clock>(); }

std::string FormatTime(Time time) {
  const absl::CivilSecond civil =
      absl::ToCivilSecond(absl::FromUnixMicros(time), absl::UTCTimeZone());
  std::string text =
      fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}"), civil.year(), civil.month(),
                  civil.day(), civil.hour(), civil.minute(), civil.second());
  if (const Time fraction = (time % kSecond + kSecond) % kSecond; fraction != 0) {
    text += fmt::format(FMT_COMPILE(".{:06}"), fraction);
  }
  return text + 'Z';
}

std::string FormatWindow(Window window) {
  return fmt::format("[{}, {})", FormatTime(window.begin), FormatTime(window.end));
}

std::string FormatDuration(Duration duration) {
  const auto two_units = [duration](Duration large, char large_name, Duration small, char name) {
    const Duration rest = duration % large / small;
    return fmt::format("{}{}", duration / large, large_name) +
           (rest == 0 ? "" : fmt::format("{}{}", rest, name));
  };
  if (duration >= kDay) return two_units(kDay, 'd', kHour, 'h');
  if (duration >= kHour) return two_units(kHour, 'h', kMinute, 'm');
  if (duration >= kMinute) return two_units(kMinute, 'm', kSecond, 's');
  const auto micros = static_cast<double>(duration);
  if (duration >= kSecond || duration == 0) return fmt::format("{:.3g}s", micros / kSecond);
  if (duration >= 100 * kMillisecond) return fmt::format("{}ms", duration / kMillisecond);
  return fmt::format("{:.3g}ms", micros / kMillisecond);
}

std::optional<Time> ParseTime(std::string_view text, const std::string& zone) {
  // The usual spellings, such as those of receipts, need none of the slow formats below.
  if (const auto usual = Moment::Parse(text); usual && usual->year > 1) return usual->In(zone);
  std::string spelling = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(ToAbsl(text)));
  // A four-digit year comes first, so that 03-04-05 is not guessed at.
  if (spelling.size() < 8 || spelling.find_first_not_of("0123456789") != 4) return std::nullopt;
  if (const size_t space = spelling.find(' ');
      space != std::string::npos && spelling.find('T') > space) {
    spelling[space] = 'T';
  }
  if (spelling.ends_with("UTC")) spelling.replace(spelling.size() - 3, 3, "Z");
  for (const char* format : {"%Y-%m-%dT%H:%M:%E*S %Ez", "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M %Ez",
                             "%Y-%m-%dT%H:%M", "%Y-%m-%d"}) {
    const std::optional<Moment> moment = Moment::ByFormat(format, spelling);
    if (!moment) continue;
    if (const Time time = moment->In(zone); time >= Moment{.year = 1}.In("UTC")) return time;
  }
  return std::nullopt;
}

std::optional<Duration> ParseDuration(std::string_view text) {
  constexpr double kLongest = 1000.0 * 366 * kDay;
  std::string spelling = absl::AsciiStrToLower(ToAbsl(text));
  std::erase(spelling, ' ');
  if (spelling == "0") return 0;
  std::string_view rest = spelling;
  double total = 0;
  do {
    if (rest.empty() || !absl::ascii_isdigit(rest.front())) return std::nullopt;
    double count = 0;
    const auto parsed =
        std::from_chars(rest.data(), rest.data() + rest.size(), count, std::chars_format::fixed);
    if (parsed.ec != std::errc()) return std::nullopt;
    rest.remove_prefix(parsed.ptr - rest.data());
    const auto* unit = std::ranges::find_if(
        kDurationUnits, [rest](const DurationUnit& u) { return rest.starts_with(u.name); });
    if (unit == kDurationUnits.end()) return std::nullopt;
    rest.remove_prefix(unit->name.size());
    total += count * static_cast<double>(unit->length);
  } while (!rest.empty());
  if (total > kLongest) return std::nullopt;
  return std::llround(total);
}

}  // namespace windlass
