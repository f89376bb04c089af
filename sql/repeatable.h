// Whether a query's result depends on anything but the rows of the tables that it names.
#pragma once

#include <string_view>

#include "base/scalar.h"
#include "sql/dialect.h"

namespace windlass::sql {

// True only where that is sure: the query binds nothing but `vars`, and calls only built-in
// functions that use neither the time, random numbers nor a table.
bool IsRepeatable(const Dialect& dialect, std::string_view query, const Bindings& vars);

}  // namespace windlass::sql
