// An open DuckDB file. DuckDB locks a file for the whole process, so all of a process's sessions on
// one file share one instance, and the file is free again when the last of them has gone.
#pragma once

#include <memory>
#include <semaphore>
#include <string>

#include "database/connection.h"
#include "database/duckdb/library.h"

namespace windlass::database::duckdb {

// The URL of a database of its own in memory. A plan cannot name it.
constexpr std::string_view kInMemory = "duckdb::memory:";

struct Instance {
  DatabaseHandle handle = nullptr;
  bool writable = false;
  // Held by the one transaction that may write. DuckDB would let two run, and fail one of them.
  std::binary_semaphore turn{1};
  int users = 0;
};

// Waits `lock_timeout` for another program that has the file open, and then gives Busy.
absl::StatusOr<std::shared_ptr<Instance>> OpenInstance(const Settings& settings,
                                                       const Watch& watch);

// The file's path, with its links followed; empty for kInMemory.
std::string PathOf(const Settings& settings);

}  // namespace windlass::database::duckdb
