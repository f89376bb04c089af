// The `command` action: a program that does the step's work, outside any transaction.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders {

absl::StatusOr<std::unique_ptr<Loader>> MakeCommandLoader(const plan::Plan& plan,
                                                          const plan::Step& step);

}  // namespace windlass::loaders
