#include "base/secrets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace windlass {
namespace {

struct Secret {
  std::string value;
  std::string label;
};

std::mutex secrets_mutex;

// Longest first, so that a URL goes before the password inside it.
std::vector<Secret>& Secrets() {
  static std::vector<Secret> secrets;
  return secrets;
}

bool StandsAt(std::string_view text, size_t at, std::string_view value) {
  if (!text.substr(at).starts_with(value)) return false;
  constexpr size_t kDistinctive = 4;
  if (value.size() >= kDistinctive) return true;
  const size_t end = at + value.size();
  return (at == 0 || !absl::ascii_isalnum(text[at - 1])) &&
         (end == text.size() || !absl::ascii_isalnum(text[end]));
}

}  // namespace

void RegisterSecret(std::string_view value, std::string_view label) {
  // Output is redacted line by line. A short line, such as a brace, gives nothing away.
  if (value.find('\n') != std::string_view::npos) {
    constexpr size_t kShortestLine = 8;
    for (const absl::string_view line :
         absl::StrSplit(std::string(value), absl::ByAnyChar("\r\n"))) {
      if (line.size() >= kShortestLine) RegisterSecret({line.data(), line.size()}, label);
    }
  }
  const std::lock_guard lock(secrets_mutex);
  auto& secrets = Secrets();
  if (value.empty() || std::ranges::find(secrets, value, &Secret::value) != secrets.end()) return;
  const auto shorter =
      std::ranges::find_if(secrets, [&](const Secret& s) { return s.value.size() < value.size(); });
  secrets.insert(shorter, {std::string(value), std::string(label)});
}

std::string Redact(std::string_view text) {
  const std::lock_guard lock(secrets_mutex);
  const auto& secrets = Secrets();
  const auto occurs = [text](const Secret& s) {
    return text.find(s.value) != std::string_view::npos;
  };
  if (std::ranges::none_of(secrets, occurs)) return std::string(text);
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const auto found =
        std::ranges::find_if(secrets, [&](const Secret& s) { return StandsAt(text, at, s.value); });
    if (found == secrets.end()) {
      result += text[at++];
    } else {
      result += found->label;
      at += found->value.size();
    }
  }
  return result;
}

std::string Shorten(std::string_view text, size_t limit) {
  if (text.size() <= limit) return std::string(text);
  while (limit > 0 && (static_cast<unsigned char>(text[limit]) & 0xC0) == 0x80) --limit;
  return fmt::format("{}… ({} more bytes)", text.substr(0, limit), text.size() - limit);
}

}  // namespace windlass
