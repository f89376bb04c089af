// For a database whose dates may be 0000-00-00, or 2020-02-00.
#pragma once

#include "sql/fragment.h"

namespace windlass::sql {

struct ZeroDateSql {
  // Conditions on the column {0}: it is all zeros; it is any other date that no calendar has.
  Fragment is_zero;
  Fragment is_impossible;
  Fragment as_text;
  // Gives the columns of the table `:name` in `:schema` whose default is the zero date.
  Fragment zero_defaults;
};

}  // namespace windlass::sql
