// The driver of `mysql://` and `mariadb://`.
#pragma once

#include <memory>

#include "database/connection.h"

namespace windlass::database::mysql {

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch);

}  // namespace windlass::database::mysql
