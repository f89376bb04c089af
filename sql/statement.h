// Splits SQL scripts into statements, and finds their parameters.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace windlass::sql {

class Dialect;  // sql/dialect.h

struct Statement {
  std::string sql;  // as written, without leading comments and the closing semicolon
  int line = 1;     // in its script, from 1
  int column = 1;   // in characters, from 1
};

// Splits where the database itself would. Refuses whatever begins or ends a transaction, and a
// statement past the size limit, with Detail::kOffset into `script`. A statement that cannot be
// parsed is never dropped: it is kept, for the database to judge when it runs.
absl::StatusOr<std::vector<Statement>> Split(const Dialect& dialect, std::string_view script);

// The names that `sql` binds as :name, :'name' or :"name", each once.
std::vector<std::string> ParameterNames(const Dialect& dialect, std::string_view sql);

}  // namespace windlass::sql
