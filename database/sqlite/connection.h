// SQLite as a warehouse or a source.
#pragma once

#include <memory>

#include "database/connection.h"

namespace windlass::database::sqlite {

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch);

// As database::TuneLibraries.
void TuneLibrary();

}  // namespace windlass::database::sqlite
