// The type that a column needs in order to hold more, as a command that gives it that type.
#pragma once

#include <string>

#include "database/fitter.h"
#include "database/tables.h"

namespace windlass::database {

// Values of the column `from`, on their way into the column `to` of a table.
struct Passage {
  const Column& from;
  const Store& source;
  const Table& table;
  const Column& to;
  const Store& target;
};

// Whether `from` declares that it may hold values which `to` would refuse for their size.
bool IsWider(const Passage& passage);

// SQL after which `to` holds its own values, all that `from` declares, and `misfit` unless that is
// NULL. Empty if no type of the same sort would, or if the database cannot change this column.
std::string Widening(const Tables& tables, const Passage& passage, const Value& misfit);

// If `misfit` is MariaDB's or MySQL's date of zeros: an item for the source's SELECT that makes
// each such date NULL. Else empty.
std::string WithoutZeroDates(const Passage& passage, const Value& misfit);

// The type of a query's column for a message, with the limits that its name may leave out.
std::string TypeWithLimits(const Column& column);

}  // namespace windlass::database
