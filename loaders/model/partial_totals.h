// Keeps an incremental model from replacing the total of a day, or another period, by that of the
// part which falls into one window.
#pragma once

#include <string>

#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders::model {

// Fails if the query groups only its window's rows, and one of the new `rows` would replace a row
// whose key has times, all from before the window. `table` has the query's columns, and
// `rows` is a table or a query in parentheses.
absl::Status RefusePartialTotals(Attempt& attempt, const plan::Model& model,
                                 const database::Table& table, const std::string& rows);

}  // namespace windlass::loaders::model
