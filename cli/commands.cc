#include "cli/commands.h"

namespace windlass::cli {

std::vector<Command> Commands() {
  std::vector<Command> commands;
  // Setting up.
  commands.push_back(InitCommand());
  commands.push_back(CheckCommand());

  // Loading.
  commands.push_back(RunCommand());
  commands.push_back(PrepareCommand());
  commands.push_back(ServeCommand());

  // Looking.
  commands.push_back(StatusCommand());
  commands.push_back(HistoryCommand());
  commands.push_back(ShowCommand());
  commands.push_back(EventsCommand());
  commands.push_back(CoverageCommand());
  commands.push_back(LineageCommand());

  commands.push_back(DiffCommand());
  commands.push_back(QueryCommand());

  // Putting right.
  commands.push_back(RequeueCommand());
  commands.push_back(CompleteCommand());
  commands.push_back(DiscardCommand());
  commands.push_back(RestateCommand());
  commands.push_back(ResetCommand());
  commands.push_back(AcceptCommand());
  commands.push_back(ForgetCommand());
  commands.push_back(ReconcileCommand());

  // Housekeeping.
  commands.push_back(VerifyCommand());
  commands.push_back(BackupCommand());
  commands.push_back(ReportCommand());
  commands.push_back(PruneCommand());

  return commands;
}

}  // namespace windlass::cli
