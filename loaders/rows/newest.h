// For `newest_by` on a column that holds text, which a database compares letter by letter.
#pragma once

#include <optional>
#include <string>

#include "loaders/rows/target.h"

namespace windlass::loaders {

// Text tells which row is newer only if all of it is written one way: as ISO times with one offset,
// or as numbers of one length.
class TextOrder {
 public:
  // Nothing if the target's `newest` column cannot hold text.
  static absl::StatusOr<std::optional<TextOrder>> Of(Attempt& attempt, const Target& target);

  // An error for a value that cannot be compared with the earlier ones, or with the table's.
  absl::Status Check(const database::Value& value);

 private:
  std::string column_;
  std::string form_;     // of the first value
  std::string example_;  // that value
};

}  // namespace windlass::loaders
