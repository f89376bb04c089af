// Loads CSV files into a table of the warehouse, each file once.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders {

// The loader of a step whose action is a plan::Csv, without its `clear` and checks.
absl::StatusOr<std::unique_ptr<Loader>> MakeCsvLoader(const plan::Plan& plan,
                                                      const plan::Step& step);

}  // namespace windlass::loaders
