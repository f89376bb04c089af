// A plan's vars, and the values that it takes from the environment.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/section.h"

namespace windlass::plan {

// The string `value` with each ${VAR} filled in and registered as a secret; `$${` stands for `${`.
// Returns nothing if a variable is not set, which is a mistake where the environment is needed.
std::optional<std::string> FillIn(const Value& value, Reading& reading);

struct Var {
  Scalar value;
  std::string shown;  // as the journal may show it
};
using Vars = std::map<std::string, Var>;

// Adds the members of the table, which may be null, to `vars`.
void ReadVars(const Value* table, Reading& reading, Vars& vars);

// Sets each "name=value" of `--var`. A var that the plan gave as a string or a time keeps its type.
void OverrideVars(const std::vector<std::string>& arguments, Reading& reading, Vars& vars);

}  // namespace windlass::plan
