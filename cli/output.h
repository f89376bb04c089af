// How commands show their results.
#pragma once

#include <string_view>

#include "audit/table.h"
#include "base/status.h"
#include "cli/command.h"

namespace windlass::cli {

// `--format table|json|csv`, and what was chosen.
Option FormatOption();
audit::Format FormatOf(const Arguments& arguments, audit::Format otherwise = audit::Format::kTable);

// Write to stdout, and fail if it does not take everything. Text goes out as it is.
absl::Status Print(std::string_view text);
absl::Status Print(const audit::Table& table, const Arguments& arguments);

}  // namespace windlass::cli
