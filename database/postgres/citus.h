// What a Citus coordinator needs, so that receipts and shards agree.
#pragma once

#include "database/postgres/session.h"

namespace windlass::database::postgres {

// Finishes the workers' halves of commits that the coordinator has decided. Until it returns OK, a
// receipt may show before its rows do. Does nothing in a database without the extension.
absl::Status RecoverShards(Session& session);

}  // namespace windlass::database::postgres
