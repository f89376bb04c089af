#include "database/file_engine.h"

#include "database/duckdb/connection.h"
#include "database/duckdb/instance.h"

namespace windlass::database {

absl::StatusOr<std::unique_ptr<Connection>> ConnectFileEngine(const std::string& timezone,
                                                              const Watch& watch) {
  return duckdb::Connect(
      {.name = "Parquet", .url = std::string(duckdb::kInMemory), .timezone = timezone}, watch);
}

}  // namespace windlass::database
