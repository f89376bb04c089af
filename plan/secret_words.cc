#include "plan/secret_words.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "base/secrets.h"
#include "base/status.h"
#include "plan/keys.h"
#include "plan/url.h"

namespace windlass::plan {
namespace {

void SkipAny(std::string_view& text, std::string_view marks) {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
}

// `rest` follows the name of a secret.
void RegisterValueAt(std::string_view rest) {
  SkipAny(rest, " ");
  const bool quoted = rest.starts_with('"') || rest.starts_with('\'');
  const std::string_view ends = quoted ? rest.substr(0, 1) : " \t\n\"'&;";
  rest.remove_prefix(quoted ? 1 : 0);
  for (const char* scheme : {"bearer ", "basic ", "token "}) {
    if (absl::StartsWithIgnoreCase(ToAbsl(rest), scheme)) rest.remove_prefix(rest.find(' ') + 1);
  }
  const std::string_view value = rest.substr(0, rest.find_first_of(ends));
  if (!value.empty() && !value.starts_with('$')) RegisterSecret(value, "***");
}

}  // namespace

bool NamesSecret(std::string_view name) {
  std::string letters = absl::AsciiStrToLower(ToAbsl(name));
  std::erase_if(letters, [](char c) { return c == '_' || c == '-'; });
  return std::ranges::any_of(
      Words("password passwd passphrase secret token apikey accesskey privatekey secretkey "
            "authorization"),
      [&letters](std::string_view word) { return letters.ends_with(word); });
}

void RegisterSecretArguments(std::span<const std::string> argv) {
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  for (size_t i = 0; i < argv.size(); ++i) {
    for (const std::string_view word : Words(argv[i])) {
      if (word.find("://") != std::string_view::npos && word.find('$') == std::string_view::npos) {
        RegisterPasswords(word);
      }
    }
    for (std::string_view rest = argv[i]; !rest.empty();) {
      const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, in_name));
      rest.remove_prefix(std::max<size_t>(name.size(), 1));
      if (name.empty() || !NamesSecret(name)) continue;
      const bool option = name.starts_with('-');
      if (option && rest.empty() && i + 1 < argv.size() && !argv[i + 1].starts_with('$')) {
        RegisterSecret(argv[i + 1], "***");
      }
      std::string_view value = rest;
      SkipAny(value, "\"'");
      if (value.starts_with('=') || value.starts_with(':') || (option && value.starts_with(' '))) {
        RegisterValueAt(value.substr(1));
      }
    }
  }
}

}  // namespace windlass::plan
