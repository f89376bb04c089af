// Copies a query's rows into a table of the warehouse, by column name.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders {

// The loader of a step whose action is a plan::Copy, without its `clear` and checks.
absl::StatusOr<std::unique_ptr<Loader>> MakeCopyLoader(const plan::Plan& plan,
                                                       const plan::Step& step);

}  // namespace windlass::loaders
