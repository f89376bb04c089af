// The state folder on disk: its lock and its journal.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"
#include "journal/journal.h"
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

// The journal as it is now, for any process, also while a load runs. It changes nothing on disk and
// cannot be written. A missing folder reads as empty. A `prune` meanwhile may fail a later read.
absl::StatusOr<std::unique_ptr<Journal>> OpenForReading(const std::string& folder);

// Makes `target`, which must be missing or empty, a state folder with a copy of `journal`. The copy
// is whole or absent, also after a power cut.
absl::Status Backup(const Journal& journal, const std::string& target);

// Follows the events that SetAside keeps, as a run will.
struct Replayer {
  // Called first, for a pruned journal only, with the snapshot at which it was pruned.
  std::function<absl::Status(std::string_view snapshot)> start;
  // Returns the load that the event closes, if any. An error ends the new journal before the event.
  std::function<absl::StatusOr<std::optional<schemas::LoadT>>(const schemas::Event&)> apply;
};

// For the lock's holder: moves a damaged journal aside and leaves one with its events up to the
// first that cannot be read, and no snapshot that could be damaged. Returns a sentence that says
// where it went and what was kept. Safe to kill at any moment. Without `replayer`, the index keeps
// what can be read of it, and is not rebuilt.
absl::StatusOr<std::string> SetAside(const std::string& folder, const Replayer* replayer = nullptr);

}  // namespace windlass::journal
