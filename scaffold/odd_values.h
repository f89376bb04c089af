// Finds the columns whose values are not what their type says, which a plain copy would refuse.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "database/connection.h"
#include "database/tables.h"

namespace windlass::scaffold {

struct OddColumn {
  std::string name;
  std::string value;        // SQL that selects it so that it can be copied
  std::string remark;       // for the plan
  bool still_time = false;  // it keeps its type, and only gains NULLs
};

// `time_format` is the source's. The columns of `key` are never given NULLs.
absl::StatusOr<std::vector<OddColumn>> FindOddColumns(database::Connection& source,
                                                      const database::Table& table,
                                                      const std::vector<std::string>& key,
                                                      const std::string& time_format);

// The `time_format` that a number is likely to be in: "unix", "unix_ms", or empty for neither.
std::string FormatOfNumber(std::int64_t number);

}  // namespace windlass::scaffold
