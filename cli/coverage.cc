#include <algorithm>
#include <iterator>

#include "audit/render.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/views.h"

namespace windlass::cli {
namespace {

absl::Status ShowCoverage(const Arguments& arguments) {
  return WithJournal(arguments, [&](audit::Reader& reader, const audit::Filter& filter) {
    std::vector<audit::CoverageSpan> spans;
    if (!arguments.Has("--by-load") && filter.window == audit::kAllTime) {
      spans = audit::ReadCoverage(reader, filter);
    } else {
      WL_ASSIGN(spans, audit::ReadCoverageByLoad(reader, filter));
    }
    // A script may take every span that it did not ask for as time that is dealt with.
    const audit::Status status = audit::ReadStatus(reader);
    if (filter.states.empty() ? status.apart && FormatOf(arguments) == audit::Format::kTable
                              : filter.TakesState("behind")) {
      std::ranges::move(audit::ReadBehind(status, filter), std::back_inserter(spans));
    }
    return Print(audit::CoverageTable(spans), arguments);
  });
}

}  // namespace

Command CoverageCommand() {
  Command command{.name = "coverage",
                  .summary = "Show which load covered which time, with gaps and unverified spans",
                  .details =
                      "Times without a zone are UTC. What was loaded for 3 March:\n"
                      "  windlass coverage --from 2024-03-03 --to 2024-03-04",
                  .options = {{"--by-load", "", "A row for each load, as with --from or --to"},
                              StepOption("spans"),
                              StatusOption("spans", {"loaded", "restated", "unverified", "gap",
                                                     "adopted", "behind"})},
                  .run = ShowCoverage};
  AddWindowOptions(command, "spans");
  command.options.push_back(FormatOption());
  return command;
}

}  // namespace windlass::cli
