// The checksums that some writers give a Parquet file's pages, and that libduckdb does not verify.
#pragma once

#include <string>

#include "database/connection.h"
#include "sources/file.h"

namespace windlass::sources::parquet {

// Where the file is damaged, in words; empty if it is not, or if it has no checksums. `engine` is a
// connection to libduckdb.
absl::StatusOr<std::string> FindDamagedPage(database::Connection& engine, const File& file);

}  // namespace windlass::sources::parquet
