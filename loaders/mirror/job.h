// Decides what one table needs in order to equal its source, and does that.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "loaders/mirror/catalog.h"
#include "loaders/mirror/selection.h"
#include "sources/change_log.h"

namespace windlass::loaders::mirror {

struct Job {
  enum class Kind : std::uint8_t {
    kMake,    // and copy
    kRecopy,  // after `reset`
    kCompare,
    kStream,  // apply its changes from the log
    kDone,
  };

  const Chosen* table = nullptr;
  Kind kind = Kind::kCompare;
  std::string repair;  // why a table that should have been right is compared or copied
  std::optional<database::Table> made;
  bool reshape = false;   // its columns or its key must change first
  bool reshaped = false;  // they have
  bool hashes = true;     // a copy also takes the source's hashes, for the next comparison
  Record record;
  size_t place = 0;  // of a kStream job, in the ChangeLog

  // Has a table that was to be streamed compared instead.
  void Repair(const std::string& cause);
};

// Looks at the warehouse, and changes nothing. `logged` says that the mirror reads the log.
// BadInput if a table's name is taken by something that this mirror did not make.
absl::StatusOr<std::vector<Job>> Assess(const Ends& ends, const Catalog& catalog,
                                        const Selection& selection, bool logged);

// Makes or changes the table. Where DDL commits, call it outside a transaction.
absl::Status DefineTable(const Ends& ends, Job& job);

// In the open transaction, after DefineTable: writes the rows, journals that, and updates
// `job.record`, which the caller saves. `log` is needed only for a kStream job.
absl::Status FillTable(const Ends& ends, Job& job, sources::ChangeLog* log);

// Runs `work` in a transaction of its own, which moves no receipt.
absl::Status CommitApart(database::Connection& warehouse,
                         const std::function<absl::Status()>& work);

}  // namespace windlass::loaders::mirror
