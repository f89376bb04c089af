// Damage to a Parquet file that libduckdb does not notice: a page that does not match its checksum,
// and a second file after the first.
#pragma once

#include <string>

#include "database/connection.h"
#include "sources/file.h"

namespace windlass::sources::parquet {

// Where the file is damaged, in words; empty if nothing shows. `engine` is a connection to
// libduckdb.
absl::StatusOr<std::string> FindDamage(database::Connection& engine, const File& file);

}  // namespace windlass::sources::parquet
