// Times and durations, in microseconds, and their spellings.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace windlass {

using Time = std::int64_t;  // since 1970-01-01T00:00:00Z
using Duration = std::int64_t;

inline constexpr Duration kMillisecond = 1000;
inline constexpr Duration kSecond = 1000 * kMillisecond;
inline constexpr Duration kMinute = 60 * kSecond;
inline constexpr Duration kHour = 60 * kMinute;
inline constexpr Duration kDay = 24 * kHour;
inline constexpr Time kEarliest = std::numeric_limits<Time>::min();
inline constexpr Time kNever = std::numeric_limits<Time>::max();

// The half-open span [begin, end).
struct Window {
  Time begin = 0;
  Time end = 0;

  bool empty() const { return end <= begin; }
  bool Overlaps(Window other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Window&) const = default;
};

Time WallTime();
// Never goes back; only differences mean anything.
Time SteadyTime();

// RFC 3339 in UTC, with a fraction only where there is one: "2005-05-25T10:00:00Z".
std::string FormatTime(Time time);
// "[2005-05-25T00:00:00Z, 2005-05-26T00:00:00Z)"
std::string FormatWindow(Window window);
// For people, rounded: "340ms", "1.5s", "2h5m".
std::string FormatDuration(Duration duration);

// Reads a date, or a date and a time joined by `T` or a space, in the years 1 to 9999. Without `Z`
// or an offset, the time is in `zone`, an IANA name that exists.
std::optional<Time> ParseTime(std::string_view text, const std::string& zone = "UTC");
// Reads "250ms", "90s", "5m", "2h", "1d", "1w" or a sum such as "1h30m", up to 1,000 years.
std::optional<Duration> ParseDuration(std::string_view text);

}  // namespace windlass
