// A step's `checks`: queries that must return no row.
#pragma once

#include <memory>
#include <vector>

#include "loaders/loader.h"

namespace windlass::loaders {

// The error of a check that returns rows shows the first of them.
absl::Status RunCheck(database::Connection& warehouse, std::string_view sql,
                      const Bindings& bindings);

std::unique_ptr<Loader> MakeChecksLoader(std::vector<Sequence> checks);

}  // namespace windlass::loaders
