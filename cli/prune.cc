#include "engine/operator/prune.h"

#include "cli/commands.h"
#include "cli/output.h"

namespace windlass::cli {
namespace {

absl::Status PruneJournal(const Arguments& arguments) {
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan(/*need_environment=*/false));
  WL_ASSIGN(const std::optional<Time> before, arguments.GetTime("--before"));
  WL_TRY(LogToStateFolder(plan));
  const engine::Context context{plan, ProcessWorld(),
                                engine::LocalActor(arguments.Get("--reason"))};
  WL_ASSIGN(const std::string answer, engine::Prune(context, *before));
  return Print(answer);
}

}  // namespace

Command PruneCommand() {
  return {.name = "prune",
          .summary = "Drop old history from the journal, and free its space",
          .details =
              "The time is when things happened, not the data's; without a zone it is UTC. The\n"
              "newest load, the resume state, coverage and a checkable chain stay.",
          .options = {{.name = "--before",
                       .value = "TIME",
                       .help = "Drop the loads that ended before this time",
                       .required = true},
                      {"--reason", "TEXT", "Why, for the journal"},
                      {"--yes", "", "Accepted, and not needed"}},
          .run = PruneJournal};
}

}  // namespace windlass::cli
