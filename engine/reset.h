// The second half of `reset`, which the next run does.
#pragma once

#include "engine/session.h"

namespace windlass::engine {

// Empties the targets and takes every watermark back to its start, in one transaction.
absl::Status CarryOutReset(Session& session);

}  // namespace windlass::engine
