// Looks at a source's tables, and chooses how to copy each.
#pragma once

#include <string>
#include <vector>

#include "database/connection.h"

namespace windlass::scaffold {

struct TableCopy {
  std::string schema;
  std::string name;
  std::string query;  // empty for a table that is left out
  std::vector<std::string> key;
  bool replace = false;
  std::string lookback;              // a duration, or empty
  std::vector<std::string> remarks;  // what was chosen, and what follows from it
};

struct SourceSurvey {
  std::vector<TableCopy> tables;
  std::string time_format = "sql";  // how most of a SQLite source's times are stored
};

// The first load of each copy takes all its rows, whatever their times.
absl::StatusOr<SourceSurvey> SurveySource(database::Connection& source, Time now);

}  // namespace windlass::scaffold
