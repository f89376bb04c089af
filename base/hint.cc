#include "base/hint.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/status.h"

namespace windlass {
namespace {

// Each word has a space before it.
std::string& HintOptions() {
  static std::string options;
  return options;
}

std::string ShellWords(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += " " + ShellWord(word);
  return text;
}

// Whether the words after "windlass " are ours alone, and act on the plan.
bool IsFixedCommand(std::string_view words) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == ' ' || c == '-'; };
  return std::ranges::all_of(words, plain) && !words.starts_with("init") &&
         !words.ends_with("--help") && !words.ends_with(HintOptions());
}

}  // namespace

std::string ShellWord(std::string_view text) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("%+,-./:=@_").find(c) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  return "'" +
         absl::StrReplaceAll(ToAbsl(text),
                             {{"'", R"('\'')"}, {"`", R"sh('"$(printf '\140')"')sh"}}) +
         "'";
}

std::string Hint(const std::vector<std::string>& words) {
  return "windlass" + ShellWords(words) + HintOptions();
}

std::string CompleteHints(std::string_view message) {
  constexpr std::string_view kStart = "`windlass ";
  std::string text;
  while (!HintOptions().empty()) {
    const size_t start = message.find(kStart);
    const size_t end = start == std::string::npos ? start : message.find('`', start + 1);
    if (end == std::string::npos) break;
    text += message.substr(0, end);
    if (IsFixedCommand(message.substr(0, end).substr(start + kStart.size()))) text += HintOptions();
    message.remove_prefix(end);
  }
  return text.append(message);
}

void SetHintOptions(const std::vector<std::string>& words) { HintOptions() = ShellWords(words); }

}  // namespace windlass
