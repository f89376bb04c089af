// The state folder on disk: its lock and its journal.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/status.h"
#include "journal/store.h"

namespace windlass::journal {

// Held until it is destroyed or its process ends; child processes do not inherit it.
class Lock {
 public:
  virtual ~Lock() = default;
};

// Makes the folder if need be. Busy, naming the holder's process, host, command and start, while
// anyone else holds the lock, also in this process.
absl::StatusOr<std::unique_ptr<Lock>> LockFolder(const std::string& folder,
                                                 const std::string& command);

// Describes the lock's holder, if there is one, without ever standing in its way.
absl::StatusOr<std::optional<std::string>> LockHolder(const std::string& folder);

// Opens the folder's store for the lock's holder, making it if there is none.
absl::StatusOr<std::unique_ptr<Store>> OpenStore(const std::string& folder);

// For the lock's holder: moves a damaged journal aside and leaves one with its events up to the
// first that cannot be read, and no snapshot that could be damaged. Returns a sentence that says
// where it went and what was kept. Safe to kill at any moment.
absl::StatusOr<std::string> SetAside(const std::string& folder);

}  // namespace windlass::journal
