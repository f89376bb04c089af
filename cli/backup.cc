#include "audit/reader.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "journal/folder.h"

namespace windlass::cli {
namespace {

absl::Status BackUp(const Arguments& arguments, const std::string& folder) {
  const std::string target = arguments.Get("DIR");
  if (target.empty()) return BadInput("name the folder to back up into");
  WL_ASSIGN(const auto journal, journal::OpenForReading(folder));
  if (journal->last() == 0) {
    return BadInput(Diagnostic{.headline = "there is no journal to back up",
                               .place = folder,
                               .next = "check `--plan` and `--state`, or run `windlass run` first"}
                        .Text());
  }
  WL_TRY(journal::Backup(*journal, target));
  return Print(fmt::format("Copied events {} to {} into {}; `--state` can name that folder.\n",
                           journal->first(), journal->last(), audit::Printable(target)));
}

}  // namespace

Command BackupCommand() {
  return {.name = "backup",
          .summary = "Copy the journal into a new state folder, also while a load runs",
          .details =
              "Every event is checked as it is copied. A run from an old backup loads nothing\n"
              "twice: it adopts the warehouse's receipts.",
          .options = {{.name = "DIR",
                       .value = "DIR",
                       .help = "A folder that is missing or empty",
                       .required = true}},
          .run = [](const Arguments& arguments) {
            WL_ASSIGN(const std::string folder, arguments.StateFolder());
            return audit::Explain(BackUp(arguments, folder), folder);
          }};
}

}  // namespace windlass::cli
