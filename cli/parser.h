// From the command line to a command and its arguments.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cli/command.h"

namespace windlass::cli {

struct Invocation {
  const Command* command = nullptr;
  Arguments arguments;
};

// The options that every command has, and the end of `windlass --help`.
std::vector<Option> CommonOptions();
std::string HelpFooter();

// Nothing if it has printed the help or the version. BadInput for a mistake.
absl::StatusOr<std::optional<Invocation>> Parse(const std::vector<Command>& commands,
                                                std::span<const char* const> argv);

}  // namespace windlass::cli
