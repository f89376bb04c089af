#include "database/duckdb/in_memory.h"

#include "database/duckdb/connection.h"
#include "database/duckdb/instance.h"

namespace windlass::database::duckdb {

absl::StatusOr<std::unique_ptr<Connection>> ConnectInMemory(const std::string& timezone,
                                                            const Watch& watch) {
  return duckdb::Connect({.name = "Parquet", .url = std::string(kInMemory), .timezone = timezone},
                         watch);
}

}  // namespace windlass::database::duckdb
