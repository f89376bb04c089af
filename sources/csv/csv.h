// The format `csv`.
#pragma once

#include <memory>

#include "sources/format.h"

namespace windlass::sources {

absl::StatusOr<std::unique_ptr<Format>> MakeCsvFormat(const FormatOptions& options);

}  // namespace windlass::sources
