// How a step's CSV files are written.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/field.h"

namespace windlass::sources {

// Each is the plan's key of that name.
struct CsvOptions {
  std::optional<char> delimiter;
  char quote = '"';  // NUL, which no line holds, for none
  std::vector<std::string> columns;
  std::optional<size_t> skip_header;
  size_t skip_footer = 0;
  Spellings spellings;
  std::string encoding;
  bool infer = false;  // `types`
  bool ignore_new_columns = false;
};

}  // namespace windlass::sources
