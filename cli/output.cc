#include "cli/output.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace windlass::cli {

Option FormatOption() {
  return {.name = "--format",
          .value = "FORMAT",
          .help = "How to show the result",
          .choices = {"table", "json", "csv"}};
}

audit::Format FormatOf(const Arguments& arguments, audit::Format otherwise) {
  const std::string format = arguments.Get("--format");
  if (format.empty()) return otherwise;
  if (format == "json") return audit::Format::kJson;
  return format == "csv" ? audit::Format::kCsv : audit::Format::kTable;
}

absl::Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  return Failed(fmt::format("cannot write the result: {}", std::generic_category().message(errno)));
}

absl::Status Print(const audit::Table& table, const Arguments& arguments) {
  return Print(audit::Render(table, FormatOf(arguments)));
}

}  // namespace windlass::cli
