// One attempt of a model: works out what it needs, and does that.
#pragma once

#include <span>

#include "loaders/loader.h"

namespace windlass::loaders::model {

// Where DDL commits, and before the step's transaction: gives the view or table the columns of the
// query. What it puts in place holds the query's rows, which have passed the checks, so a kill
// before Build leaves the old or the new.
absl::Status Define(Attempt& attempt, const plan::Model& model, std::span<const Sequence> checks);

// In the step's transaction: all the rest, with the rules and the checks.
absl::Status Build(Attempt& attempt, const plan::Model& model, std::span<const Sequence> checks);

}  // namespace windlass::loaders::model
