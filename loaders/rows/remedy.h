// What to do about values that a table cannot hold, as commands to paste.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/fitter.h"
#include "loaders/rows/target.h"

namespace windlass::loaders {

// Rows of the `offered` columns, on their way into a target.
struct Intake {
  const database::Tables& tables;
  const Target& target;
  std::span<const database::Column> offered;
  const database::Store& source;
  const database::Store& warehouse;
};

// What lets in `misfit`, which the target's column at `place` has refused. Empty if nothing is
// known to.
std::string RemedyFor(const Intake& intake, size_t place, const database::Value& misfit);

// The advice for an error: its remedy, if it has one, and then `otherwise`.
std::string AdviceOn(const absl::Status& error, std::string_view otherwise);

// A warning for each offered column whose type holds more than its column of the table does.
void WarnOfWiderColumns(const Intake& intake, std::vector<std::string>& warnings);

}  // namespace windlass::loaders
