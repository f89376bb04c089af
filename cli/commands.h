// The commands, each defined in the file of its name or group.
#pragma once

#include "cli/command.h"

namespace windlass::cli {

Command InitCommand();
Command CheckCommand();
Command RunCommand();
Command PrepareCommand();
Command DiffCommand();
Command QueryCommand();

Command StatusCommand();
Command HistoryCommand();
Command ShowCommand();
Command EventsCommand();
Command CoverageCommand();
Command LineageCommand();
Command VerifyCommand();
Command BackupCommand();
Command ServeCommand();
Command ReportCommand();
Command PruneCommand();

Command RequeueCommand();
Command CompleteCommand();
Command DiscardCommand();
Command ResetCommand();
Command RestateCommand();
Command AcceptCommand();
Command ForgetCommand();
Command ReconcileCommand();

}  // namespace windlass::cli
