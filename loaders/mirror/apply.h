// Applies the changes that the source's log has given for one table.
#pragma once

#include "loaders/mirror/mirrored.h"
#include "sources/change_log.h"

namespace windlass::loaders::mirror {

// `place` is the table's in `log`. Works in the open transaction.
absl::StatusOr<Tally> ApplyChanges(const Ends& ends, const Chosen& table, const Mirrored& mirrored,
                                   sources::ChangeLog& log, size_t place);

}  // namespace windlass::loaders::mirror
