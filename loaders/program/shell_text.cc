#include "loaders/program/shell_text.h"

#include <algorithm>

namespace windlass::loaders::programs {

ShellText ReadShellText(std::string_view text) {
  constexpr std::string_view kBetween = " \t\n;";
  ShellText read;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if ((c == '\\' && quote != '\'') || (quote == 0 && text.substr(at).starts_with("||"))) {
      ++at;
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else if (kBetween.find(c) != std::string_view::npos) {
      continue;
    } else if (c == '#' && (at == 0 || kBetween.find(text[at - 1]) != std::string_view::npos)) {
      at = std::min(text.find('\n', at), text.size());
      continue;
    } else if (c == '|') {
      read.has_pipe = true;
    }
    read.commands = text.substr(0, at + 1);
  }
  return read;
}

}  // namespace windlass::loaders::programs
