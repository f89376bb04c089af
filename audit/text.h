// Makes any bytes fit to be shown.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace windlass::audit {

enum class Escaping {
  kLine,   // for a terminal, on one line
  kLines,  // for a terminal, keeping line breaks and tabs
  kJson,   // for the inside of a JSON string
  kCsv,    // keeping line breaks and tabs, before any quoting
};

// Always valid UTF-8, and without control characters but those that `escaping` keeps.
std::string Escape(std::string_view text, Escaping escaping);

// The columns that valid UTF-8 takes on a terminal.
size_t Width(std::string_view text);

}  // namespace windlass::audit
