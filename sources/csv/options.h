// How a step's CSV files are written.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace windlass::sources {

// Each is the plan's key of that name.
struct CsvOptions {
  std::optional<char> delimiter;
  std::vector<std::string> null;
  std::optional<char> decimal;
  std::string date_format;
  std::string encoding;
  bool ignore_new_columns = false;
};

}  // namespace windlass::sources
