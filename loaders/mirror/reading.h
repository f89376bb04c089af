// Fixes the state of the source that an attempt will mirror, before the step's transaction opens.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "loaders/mirror/job.h"

namespace windlass::loaders::mirror {

// The source's snapshot is open for every job that reads a table, and the changes of the other jobs
// wait in `log`. So nothing streams, and no keepalive is due, while the warehouse is written.
struct Reading {
  Selection selection;
  std::vector<Job> jobs;  // they point into `selection`
  std::unique_ptr<sources::ChangeLog> log;
  std::string position;  // that of the log's stream, once the jobs are done
  Time instant = 0;      // by this machine's clock
};

// For `method = "compare"`, and for `diff`, which may have a stream.
absl::Status ReadSnapshot(Ends& ends, const Catalog& catalog, database::ChangeStream* stream,
                          Reading& reading);

// For `method = "log"`. `from` is the stream's position, or empty if it has none. `restarted` is
// set once the slot may have been made anew, also after an error. NeedsOperator for another source.
absl::Status ReadLog(Ends& ends, const Catalog& catalog, database::ChangeStream& stream,
                     const std::string& from, Reading& reading, bool& restarted);

// The tables that the log should carry.
std::vector<database::Followed> Publishable(const Selection& selection);

}  // namespace windlass::loaders::mirror
