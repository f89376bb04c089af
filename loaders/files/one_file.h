// Loads the rows of one file, of any format, into a step's table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loaders/rows/sink.h"
#include "sources/format.h"

namespace windlass::loaders {

// Reads `file`, which was opened from `path`, to its end. With `replace`, it first empties the
// table. Returns nothing, and changes nothing, for a file that has no columns yet.
absl::StatusOr<std::optional<RowCounts>> LoadFile(Attempt& attempt, const plan::Destination& into,
                                                  const sources::Format& format,
                                                  const std::string& path, sources::File& file,
                                                  bool replace);

// For `check`: matches the file's columns to the table.
absl::Status CheckFile(Attempt& attempt, const plan::Destination& into,
                       const sources::Format& format, sources::File& file,
                       std::vector<std::string>& warnings);

// Reads what is left of the file, so that its hash is complete.
absl::Status SkipRest(const Attempt& attempt, sources::File& file);

}  // namespace windlass::loaders
