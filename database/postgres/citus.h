// What a Citus coordinator needs, so that receipts and shards agree.
#pragma once

#include <string>

#include "database/postgres/client.h"

namespace windlass::database::postgres {

// Finishes the workers' halves of commits that the coordinator has decided. Until it returns OK, a
// receipt may show before its rows do. Does nothing in a database without the extension.
absl::Status RecoverShards(Client& client);

// Citus commits a write to a single shard in one phase, just before the coordinator's own commit,
// and a crash between the two would keep the rows without their receipt. Copying into a distributed
// table, even no rows, makes it use two. `table` is an empty one, kept for this.
Request TwoPhaseRequest(const std::string& table);

// Makes that table unless it exists, in a transaction of its own. False while the database has no
// distributed table, since it then needs none, and may have no workers yet.
absl::StatusOr<bool> MakeTwoPhaseTable(Client& client, const std::string& table);

// The column by which `table` is distributed, or empty. An UPDATE must never change it: Citus lets
// `SET c = other.c` pass if both have the same place in their tables, and the row then stays in a
// shard where no query for its new value looks.
absl::StatusOr<std::string> DistributionColumn(Client& client, const std::string& table);

}  // namespace windlass::database::postgres
