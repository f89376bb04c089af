// The ordered key-value store under a journal: RocksDB, or memory in the simulation.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::journal {

// One change: a put, or without `value` the removal of [key, end).
struct Edit {
  std::string_view key;
  std::optional<std::string_view> value;
  std::string_view end;
};

enum class Direction { kForward, kBackward };

// Damage is kDataLoss; any other error is the file system's. Destroying a store closes it.
class Store {
 public:
  virtual ~Store() = default;

  // Applies all edits or none. On OK they survive the process's death, but not a power cut, which
  // may lose any tail of the writes since the last Sync.
  virtual absl::Status Write(std::span<const Edit> edits) = 0;

  // Makes every earlier Write survive a power cut. Another thread may Write meanwhile.
  virtual absl::Status Sync() = 0;

  // Visits the keys in [begin, end) until `visit` returns false.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;
  virtual absl::Status Scan(std::string_view begin, std::string_view end, Direction direction,
                            const Visitor& visit) const = 0;

  // Gives the disk space of removed keys back.
  virtual absl::Status Compact() = 0;
};

}  // namespace windlass::journal
