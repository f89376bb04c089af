// Each dialect's part in a mirror. database/mirror/kinds.cc chooses among them.
#pragma once

#include <memory>

#include "database/mirror/change_stream.h"
#include "database/mirror/source.h"
#include "database/mirror/warehouse.h"

namespace windlass::database {

std::unique_ptr<MirrorSource> MakePostgresSource(Connection& connection);
std::unique_ptr<MirrorSource> MakeSqliteSource(Connection& connection);
std::unique_ptr<MirrorSource> MakeDuckDbSource(Connection& connection);
std::unique_ptr<MirrorSource> MakeMySqlSource(Connection& connection);

std::unique_ptr<MirrorWarehouse> MakePostgresWarehouse(Connection& connection);
std::unique_ptr<MirrorWarehouse> MakeSqliteWarehouse(Connection& connection);
std::unique_ptr<MirrorWarehouse> MakeDuckDbWarehouse(Connection& connection);
std::unique_ptr<MirrorWarehouse> MakeMySqlWarehouse(Connection& connection);

std::unique_ptr<ChangeStream> MakePostgresStream(Connection& source, const Settings& settings,
                                                 const std::string& name, const Watch& watch);

}  // namespace windlass::database
