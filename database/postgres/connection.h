// PostgreSQL, with or without a pooler or Citus, as a warehouse or a source.
#pragma once

#include <memory>

#include "database/connection.h"

namespace windlass::database::postgres {

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch);

}  // namespace windlass::database::postgres
