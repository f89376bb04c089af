#include "audit/history.h"
#include "audit/render.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/views.h"

namespace windlass::cli {
namespace {

absl::Status ShowLoad(const Arguments& arguments) {
  WL_ASSIGN(const auto number, NumberOf(arguments, "LOAD"));
  return WithJournal(arguments, [&](audit::Reader& reader, const audit::Filter& filter) {
    const auto& newest = reader.state().load;
    WL_ASSIGN(const auto load,
              audit::FindLoad(reader, number.value_or(newest ? newest->number : 1)));
    WL_ASSIGN(const auto detail, audit::ReadLoad(reader, load));
    WL_ASSIGN(const auto restated, audit::ReadRestatements(reader, load));
    return Print(audit::RenderLoad(detail, restated, filter, FormatOf(arguments)));
  });
}

}  // namespace

Command ShowCommand() {
  Command command{
      .name = "show",
      .summary = "Show one load's attempts, their sequences, and the SQL as it was then",
      .details = "Reads the journal alone, also while a load runs. Times without a zone are UTC.",
      .options = {{"LOAD", "N", "The load's number (default: the newest)"},
                  StepOption("attempts"),
                  StatusOption("attempts", {"running", "completed", "failed", "interrupted",
                                            "in_doubt", "lost", "rewound"})},
      .run = ShowLoad};
  AddWhenOptions(command, "attempts");
  command.options.push_back(FormatOption());
  return command;
}

}  // namespace windlass::cli
