#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "server/service.h"

namespace windlass::cli {
namespace {

absl::Status WriteReport(const Arguments& arguments) {
  WL_ASSIGN(const std::string folder, arguments.StateFolder());
  // Like the other views, it works while the plan has mistakes.
  const auto plan = arguments.ReadPlan(/*need_environment=*/false);
  WL_ASSIGN(const std::string page,
            server::Report(folder, plan.ok() ? std::optional(*plan) : std::nullopt));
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
