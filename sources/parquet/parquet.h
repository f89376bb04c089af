// The format `parquet`, which libduckdb reads.
#pragma once

#include <memory>

#include "sources/format.h"

namespace windlass::sources {

absl::StatusOr<std::unique_ptr<Format>> MakeParquetFormat(const FormatOptions& options);

}  // namespace windlass::sources
