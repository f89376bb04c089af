#include "cli/commands.h"

namespace windlass::cli {

std::vector<Command> Commands() {
  return {
      // Setting up.
      InitCommand(),
      CheckCommand(),

      // Loading.
      RunCommand(),
      PrepareCommand(),
      ServeCommand(),

      // Looking.
      StatusCommand(),
      HistoryCommand(),
      ShowCommand(),
      EventsCommand(),
      CoverageCommand(),
      LineageCommand(),
      DiffCommand(),
      QueryCommand(),

      // Putting right.
      RequeueCommand(),
      CompleteCommand(),
      DiscardCommand(),
      RestateCommand(),
      ResetCommand(),
      AcceptCommand(),
      ForgetCommand(),
      ReconcileCommand(),

      // Housekeeping.
      VerifyCommand(),
      BackupCommand(),
      ReportCommand(),
      PruneCommand(),
  };
}

}  // namespace windlass::cli
