#include "audit/history.h"

#include "audit/render.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/views.h"

namespace windlass::cli {
namespace {

absl::Status ShowHistory(const Arguments& arguments) {
  audit::Page page;
  WL_ASSIGN(const auto limit, NumberOf(arguments, "--limit"));
  WL_ASSIGN(const auto before, NumberOf(arguments, "--before"));
  if (limit) page.limit = static_cast<size_t>(*limit);
  if (before) page.before = *before;
  const bool actions = arguments.Has("--actions");
  for (const std::string_view name : {"--before", "--status", "--from", "--to"}) {
    if (actions && arguments.Has(name)) {
      return BadInput(fmt::format("`{}` chooses loads, and does not go with `--actions`", name));
    }
  }
  return WithJournal(arguments, [&](audit::Reader& reader, const audit::Filter& filter) {
    WL_ASSIGN(const std::string pruning, audit::DescribePruning(reader));
    if (!pruning.empty()) log::Info("{}", pruning);
    if (actions) {
      WL_ASSIGN(const auto taken, audit::ReadActions(reader, filter, page.limit));
      return Print(audit::ActionTable(taken), arguments);
    }
    WL_ASSIGN(const audit::History history, audit::ReadHistory(reader, filter, page));
    return Print(audit::HistoryTable(history.loads), arguments);
  });
}

}  // namespace

Command HistoryCommand() {
  Command command{.name = "history",
                  .summary = "List the loads, oldest first",
                  .details =
                      "Times without a zone are UTC. The loads that covered 3 March:\n"
                      "  windlass history --from 2024-03-03 --to 2024-03-04",
                  .options = {{"--actions", "", "List what operators did, in place of the loads"},
                              {"--limit", "N", "Only the newest N"},
                              {"--before", "N", "Only loads numbered below N"},
                              StepOption("loads"),
                              StatusOption("loads", {"running", "completed", "failed",
                                                     "interrupted", "discarded"})},
                  .run = ShowHistory};
  AddWindowOptions(command, "loads");
  AddWhenOptions(command, "loads");
  command.options.push_back(FormatOption());
  return command;
}

}  // namespace windlass::cli
