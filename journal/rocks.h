// The store on RocksDB. `path` is the database's own folder.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/status.h"
#include "journal/store.h"

namespace rocksdb {
class Env;
}

namespace windlass::journal {

struct RocksOptions {
  // The log moves into a table file at this size, which bounds the work of opening after a kill.
  size_t log_bytes = size_t{256} << 10;
  // Null for the machine's own file system.
  rocksdb::Env* env = nullptr;
};

// For filling a new store, which nobody opens before it is closed.
inline constexpr RocksOptions kBulk = {.log_bytes = size_t{4} << 20};

// Makes the store if there is none. One process at a time.
absl::StatusOr<std::unique_ptr<Store>> OpenRocks(const std::string& path,
                                                 const RocksOptions& options = {});

// Beside a writer or without one; changes nothing, and a missing store is empty. It shows all that
// was written before the call, and may come to show later writes. With `past_damage`, a damaged log
// ends at the damage.
absl::StatusOr<std::unique_ptr<Store>> OpenRocksForReading(const std::string& path,
                                                           bool past_damage = false);

// Rebuilds the store from those of its files that are sound, and drops the others.
absl::Status RepairRocks(const std::string& path);

}  // namespace windlass::journal
