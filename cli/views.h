// What the commands that look at the journal share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/assessment.h"
#include "audit/filter.h"
#include "audit/reader.h"
#include "cli/command.h"

namespace windlass::cli {

// --step; --status; --from and --to; --since and --until. `what` names the rows, in the plural.
Option StepOption(std::string_view what);
Option StatusOption(std::string_view what, std::vector<std::string> states);
void AddWindowOptions(Command& command, std::string_view what);
void AddWhenOptions(Command& command, std::string_view what);

// Whichever of those were given.
absl::StatusOr<audit::Filter> FilterOf(const Arguments& arguments);

// BadInput unless it is a whole number above 0.
absl::StatusOr<std::optional<std::int64_t>> NumberOf(const Arguments& arguments,
                                                     std::string_view name);

// The plan, or its mistake, for a verdict on `reader`. A plan that is missing, or is not that
// journal's, adds nothing.
audit::Circumstances CircumstancesOf(const Arguments& arguments, const audit::Reader& reader);

// Opens the journal, as of --as-of if that was given, and calls `view`.
using View = std::function<absl::Status(audit::Reader&, const audit::Filter&)>;
absl::Status WithJournal(const Arguments& arguments, const View& view);

}  // namespace windlass::cli
