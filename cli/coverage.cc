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
    // JSON and CSV have these two covers only on request. A script may take every span that it
    // gets for time that is dealt with.
    const auto shows = [&](audit::Cover cover) {
      return filter.states.empty() ? FormatOf(arguments) == audit::Format::kTable
                                   : filter.TakesState(audit::Name(cover));
    };
    if (shows(audit::Cover::kIncomplete)) {
      std::ranges::move(audit::ReadIncomplete(reader, filter), std::back_inserter(spans));
    }
    if (shows(audit::Cover::kBehind) &&
        (!filter.states.empty() || audit::MayStandApart(reader.state()))) {
      std::ranges::move(audit::ReadBehind(audit::ReadStatus(reader), filter),
                        std::back_inserter(spans));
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
                                                     "adopted", "behind", "incomplete"})},
                  .run = ShowCoverage};
  AddWindowOptions(command, "spans");
  command.options.push_back(FormatOption());
  return command;
}

}  // namespace windlass::cli
