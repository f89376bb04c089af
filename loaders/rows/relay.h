// Hands rows from the thread that reads them to the one that writes them.
#pragma once

#include <functional>
#include <span>

#include "base/status.h"
#include "database/column.h"

namespace windlass::loaders {

// Fills the row, whose values hold until the next call, or returns false after the last.
using MakeRow = std::function<absl::StatusOr<bool>()>;
using TakeRow = std::function<absl::Status(std::span<const database::Value> row)>;

// Calls `take` on this thread for each row that `make` puts into `row`, in order, and stops at the
// first error. With `apart`, and more than a few rows, `make` runs ahead on a second thread. That
// has ended when this returns, and after an error of `make` it has not been called again.
absl::Status Relay(std::span<const database::Value> row, const MakeRow& make, const TakeRow& take,
                   bool apart);

}  // namespace windlass::loaders
