// A step's own SQL: its action, its `clear` and its `checks`.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "loaders/loader.h"

namespace windlass::loaders {

// Splits scripts as the warehouse `database` would, or in `dialect`. BadInput, naming the place,
// for SQL that controls transactions or binds a name that the step does not have.
absl::StatusOr<std::vector<Sequence>> SplitScripts(const plan::Plan& plan, const plan::Step& step,
                                                   const plan::Database& database,
                                                   std::span<const plan::Script> scripts);
absl::StatusOr<std::vector<Sequence>> SplitScripts(const plan::Plan& plan, const plan::Step& step,
                                                   const sql::Dialect& dialect,
                                                   std::span<const plan::Script> scripts);

// Validates each in the warehouse, as Loader::Check describes.
absl::Status CheckSequences(std::span<const Sequence> sequences, Attempt& attempt,
                            std::vector<std::string>& warnings);

// Runs `sequences` in the warehouse, in order.
std::unique_ptr<Loader> MakeSequenceLoader(std::vector<Sequence> sequences, bool atomic);

// The same for the step's `clear`. While the table that `create` makes is missing, it leaves out
// the statements that only change that table.
std::unique_ptr<Loader> MakeClearLoader(const plan::Step& step, std::vector<Sequence> sequences);

}  // namespace windlass::loaders
