#include <cerrno>
#include <fstream>
#include <system_error>

#include "audit/html/pages.h"
#include "base/hint.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/views.h"

namespace windlass::cli {
namespace {

absl::Status WriteReport(const Arguments& arguments) {
  SetHintOptions(arguments.PlanOptions(/*elsewhere=*/true));
  std::string page;
  WL_TRY(WithJournal(arguments, [&](audit::Reader& reader, const audit::Filter& /*filter*/) {
    const audit::Circumstances circumstances = CircumstancesOf(arguments, reader);
    if (circumstances.plan) reader.Assume(*circumstances.plan);
    WL_ASSIGN(page, audit::html::Report(reader, circumstances, WallTime()));
    return absl::OkStatus();
  }));
  const std::string path = arguments.Get("--out");
  if (path == "-") return Print(page);
  std::ofstream file(path, std::ios::binary);
  file << page;
  file.close();
  if (!file) {
    return Failed(fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  }
  log::Info("Wrote {}", path);
  return absl::OkStatus();
}

}  // namespace

Command ReportCommand() {
  return {.name = "report",
          .summary = "Write the status, coverage and past failures as one HTML page",
          .details =
              "The page needs no other file, and no server.\n\n"
              "  windlass report --out report.html",
          .options = {{.name = "--out",
                       .value = "FILE",
                       .help = "Where to write it; - is stdout",
                       .required = true}},
          .run = WriteReport};
}

}  // namespace windlass::cli
