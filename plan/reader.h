// Reads `windlass.toml` and the SQL files that it names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "plan/plan.h"

namespace windlass::plan {

struct ReadOptions {
  std::vector<std::string> vars;  // each "name=value", from `--var`
  std::string state;              // `--state`, relative to the working folder; overrides the plan's
  // False for commands that open no database: an unset ${VAR} is then no mistake.
  bool need_environment = true;
  std::string environment;  // `--env`; empty for the default one
};

// Reports every mistake at once, each with its line, as one BadInput. Registers the plan's
// passwords and the values that it took from the environment as secrets.
absl::StatusOr<Plan> Read(const std::string& file, const ReadOptions& options = {});

// As Read, for a plan whose text is at hand.
absl::StatusOr<Plan> Parse(std::string_view text, const std::string& file,
                           const ReadOptions& options = {});

// The plan's state folder, from the key `state` alone, so that the journal can be read while the
// rest of the plan has mistakes. An environment's is `env/NAME` inside that folder.
absl::StatusOr<std::string> StateFolder(const std::string& file,
                                        const std::string& environment = "");

}  // namespace windlass::plan
