// Where each kind of action meets its loader.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::engine {

// Makes the loader of the step's `clear`, action and checks, without I/O. BadInput, naming the
// place, for SQL that controls transactions or binds an unknown name, and for what this kind of
// warehouse cannot do. The plan outlives the loader.
absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                            const plan::Step& step,
                                                            const loaders::Functions& functions);

}  // namespace windlass::engine
