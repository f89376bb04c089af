// The loader of a `program` that is a Singer tap: one table for each of its streams.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders::programs {

// `shown` stands for the tap in errors and in the journal.
std::unique_ptr<Loader> MakeTapLoader(Sequence shown);

}  // namespace windlass::loaders::programs
