// What a command declares, and what it is given. Only cli/parser.cc knows the argument library.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "plan/plan.h"

namespace windlass::engine {
class World;
}

namespace windlass::cli {

struct Option {
  std::string name;   // "--until", or "STEP" for a positional argument
  std::string value;  // how help names the value, such as "TIME"; empty for a flag
  std::string help;
  std::vector<std::string> choices;  // any letter case is taken; the value comes back as here
  bool required = false;
  bool repeated = false;
  bool several = false;  // with `repeated`: more than one value may follow the option
  std::string bare;      // if set, the value may be left out, and is then this
};

// The options given, by their declared names. Every command also has --plan, --env, --state,
// --var, --log-level and --log-format.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>, std::less<>> given)
      : given_(std::move(given)) {}

  bool Has(std::string_view name) const { return given_.contains(name); }
  std::string Get(std::string_view name, std::string_view otherwise = {}) const;
  std::vector<std::string> All(std::string_view name) const;
  // A time without a zone is in `zone`. BadInput, showing the spellings, for anything else.
  absl::StatusOr<std::optional<Time>> GetTime(std::string_view name,
                                              const std::string& zone = "UTC") const;

  std::string PlanFile() const { return Get("--plan", "windlass.toml"); }
  // The plan, with --env, --state and --var. Commands that open no database pass false.
  absl::StatusOr<plan::Plan> ReadPlan(bool need_environment = true) const;
  // --state, else the plan's, even while the plan has mistakes.
  absl::StatusOr<std::string> StateFolder() const;
  // The options that lead another command to the same plan, from any folder. With `elsewhere`, for
  // a reader who is not in this folder, they name the plan even if it is the default one.
  std::vector<std::string> PlanOptions(bool elsewhere = false) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
};

struct Command {
  std::string name;
  std::string summary;  // one line
  std::string details;  // under the options in its --help; may hold examples
  std::vector<Option> options;
  // Results go to stdout. main logs an error, and exits with its ExitCode.
  std::function<absl::Status(const Arguments&)> run;
};

// Every command, in the order of --help.
std::vector<Command> Commands();

// The real world, whose `stop` SIGINT and SIGTERM set from the first call on.
engine::World& ProcessWorld();

// For commands that write: also logs to `windlass.log` in the state folder, which it makes.
absl::Status LogToStateFolder(const plan::Plan& plan);

}  // namespace windlass::cli
