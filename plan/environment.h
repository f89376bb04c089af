// `[env.NAME]`: the same steps, with other databases, vars and settings.
#pragma once

#include <string>
#include <vector>

#include "plan/section.h"

namespace windlass::plan {

// The names of the plan's environments, in the file's order.
std::vector<std::string> EnvironmentNames(const Value& document);

// Adds a mistake unless the plan has the environment `name`.
bool RequireEnvironment(const Value& document, const std::string& name, Mistakes& mistakes);

// Checks the keys of every environment, and lays those of Plan::environment over the document's.
// Returns its `disable`.
std::vector<Value> ApplyEnvironment(Value& document, Reading& reading);

// Whether `pattern`, an item of `disable`, stands for the step `id`.
bool Disables(const Value& pattern, const std::string& id);

// A mistake for each export of `own` that would name its files as one of `other` does, which is the
// same plan in another environment.
void RefuseSharedExports(const Plan& own, const Plan& other, Mistakes& mistakes);

}  // namespace windlass::plan
