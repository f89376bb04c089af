// A step's `checks`: queries that must return no row.
#pragma once

#include <memory>
#include <vector>

#include "loaders/loader.h"

namespace windlass::loaders {

// The error of a check that returns rows shows the first of them.
std::unique_ptr<Loader> MakeChecksLoader(std::vector<Sequence> checks);

}  // namespace windlass::loaders
