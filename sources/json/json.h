// The format `json`.
#pragma once

#include <memory>

#include "sources/format.h"

namespace windlass::sources {

absl::StatusOr<std::unique_ptr<Format>> MakeJsonFormat(const FormatOptions& options);

}  // namespace windlass::sources
