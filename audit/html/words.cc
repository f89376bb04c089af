#include "audit/html/words.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

namespace windlass::audit::html {

std::string Count(std::int64_t count) {
  std::string text = std::to_string(count);
  for (auto at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string Counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", Count(count), noun, count == 1 ? "" : "s");
}

std::string Moment(Time time) {
  return FormatTime(time).substr(0, sizeof "2005-05-25T10:00:00" - 1).replace(10, 1, " ");
}

std::string Span(Window window) {
  // Unlike a Moment, a window's bounds are exact.
  const auto exact = [](Time time) {
    std::string text = FormatTime(time).replace(10, 1, " ");
    text.pop_back();
    return text;
  };
  const std::string begin = exact(window.begin);
  const std::string end = exact(window.end);
  if (window.begin % kDay == 0 && window.end % kDay == 0) {
    return fmt::format("{} → {}", begin.substr(0, 10), end.substr(0, 10));
  }
  return fmt::format("{} → {}", begin, end.starts_with(begin.substr(0, 10)) ? end.substr(11) : end);
}

std::string Age(Duration duration) {
  if (duration >= 2 * kDay) return Count(duration / kDay) + "d";
  if (duration >= kHour) return FormatDuration(duration - duration % kMinute);
  if (duration >= kMinute) return fmt::format("{}m", duration / kMinute);
  return fmt::format("{}s", std::max<Duration>(duration, 0) / kSecond);
}

std::string Ago(Time time, Time now) {
  return fmt::format("{} ({} ago)", Moment(time), Age(now - time));
}

std::string Share(std::int64_t part, std::int64_t whole) {
  const double share = whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.2f}%", 100 * std::clamp(share, 0.0, 1.0));
}

std::string Encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || std::string_view("-._/").find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string Unquoted(std::string text) {
  std::erase(text, '`');
  return text;
}

std::string StateName(std::string_view state) {
  if (state == "retried") return "completed";
  std::string name(state);
  std::ranges::replace(name, '_', ' ');
  return name;
}

}  // namespace windlass::audit::html
