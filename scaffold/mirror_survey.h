// Looks at a source's tables, for a plan that mirrors them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "database/connection.h"

namespace windlass::scaffold {

struct MirrorSurvey {
  int tables = 0;
  std::vector<std::pair<std::string, std::string>> left_out;  // each table, and why
  std::vector<std::string> secrets;  // columns, as `exclude_columns` names them
  bool has_log = false;
};

absl::StatusOr<MirrorSurvey> SurveyForMirror(database::Connection& source);

}  // namespace windlass::scaffold
