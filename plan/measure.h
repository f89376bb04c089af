// Reads a cube's measure, such as "sum(amount)".
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "plan/report.h"

namespace windlass::plan {

// Refuses, with the reason, any measure whose parts cannot be merged into the whole.
absl::StatusOr<Measure> ParseMeasure(const std::string& name, std::string_view text);

std::string FormatMeasure(const Measure& measure);

}  // namespace windlass::plan
