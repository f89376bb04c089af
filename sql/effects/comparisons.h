// Finds the columns that a statement compares with a window's bound.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "sql/dialect.h"
#include "sql/names.h"

namespace windlass::sql {

struct BoundComparison {
  TableName table;  // one that may have the column; a bare column gives each of the statement's
  std::string column;
  // Rows of the table are read, and one whose column is NULL has no other way in.
  bool skips_nulls = false;
};

// Only where both stand as they are: a function, a cast or a sum on either side is the author's
// own conversion.
std::vector<BoundComparison> FindBoundComparisons(const Dialect& dialect,
                                                  std::string_view statement, const Bindings& vars);

}  // namespace windlass::sql
