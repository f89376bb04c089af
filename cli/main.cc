#include <csignal>

#include "base/hint.h"
#include "base/log.h"
#include "cli/parser.h"
#include "engine/world.h"

namespace windlass::cli {
namespace {

log::Level LevelOf(const std::string& name) {
  if (name == "debug") return log::Level::kDebug;
  if (name == "warning") return log::Level::kWarning;
  return name == "error" ? log::Level::kError : log::Level::kInfo;
}

absl::Status Main(std::span<const char* const> argv) {
  // A closed pipe or a file past its size limit is an error to handle, not a death in mid-load.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  engine::TuneProcess();
  log::Start(log::Level::kInfo, log::Format::kText);
  const std::vector<Command> commands = Commands();
  WL_ASSIGN(const std::optional<Invocation> invocation, Parse(commands, argv));
  if (!invocation) return absl::OkStatus();
  const Arguments& arguments = invocation->arguments;
  log::Start(LevelOf(arguments.Get("--log-level")),
             arguments.Get("--log-format") == "json" ? log::Format::kJson : log::Format::kText);
  SetHintOptions(arguments.PlanOptions());
  return invocation->command->run(arguments);
}

}  // namespace
}  // namespace windlass::cli

int main(int argc, char** argv) {
  const absl::Status status = windlass::cli::Main({argv, static_cast<size_t>(argc)});
  if (!status.ok()) windlass::log::Error(status);
  return windlass::ExitCode(status);
}
