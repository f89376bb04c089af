// A step's `checks`: queries that must return no row.
#pragma once

#include <memory>
#include <vector>

#include "loaders/loader.h"

namespace windlass::loaders {

// The error of a check that returns rows shows the first of them.
absl::Status RunCheck(database::Connection& warehouse, std::string_view sql,
                      const Bindings& bindings);

// One row more than FindOffenders shows.
inline constexpr const char* kOffendersLimit = " LIMIT 11";

// The first rows of the query, for a message, as in "2 rows: …". Empty if it has none.
absl::StatusOr<std::string> FindOffenders(database::Connection& warehouse, std::string_view sql,
                                          const Bindings& bindings);

// Runs and journals one of the step's checks. With `on_check = "warn"`, rows add to the attempt's
// warnings in place of an error. `what` names the check in that message.
absl::Status RunCheck(Attempt& attempt, const Sequence& check, const Bindings& bindings,
                      std::string_view what = "a check");

std::unique_ptr<Loader> MakeChecksLoader(std::vector<Sequence> checks);

}  // namespace windlass::loaders
