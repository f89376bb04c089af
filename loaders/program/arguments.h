// A program's arguments as it gets them, and the secrets that it may print.
#pragma once

#include <string>
#include <string_view>

#include "base/process.h"

namespace windlass::loaders::programs {

// Fills each ${NAME} of the arguments from the program's variables, or else from the environment;
// `$${` stands for `${`. A string for the shell stays as it is, since the shell does that safely.
//
// From then on these are secrets: the values so taken from the environment, the environment's
// variables that are named like secrets, and such settings in the file after `--config`.
absl::Status FillArguments(Program& program);

// Registers the strings that `json` names like secrets, at any depth. False if there are none.
bool RegisterSecretSettings(std::string_view json);

}  // namespace windlass::loaders::programs
