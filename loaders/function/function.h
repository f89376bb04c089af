// The `function` action: C++ code that the embedding program registers.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders {

absl::StatusOr<std::unique_ptr<Loader>> MakeFunctionLoader(const plan::Plan& plan,
                                                           const plan::Step& step,
                                                           const Functions& functions);

}  // namespace windlass::loaders
