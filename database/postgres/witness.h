// PostgreSQL's catalog, and a transaction's own locks and row counters.
#pragma once

#include <memory>

#include "database/connection.h"
#include "database/witness.h"

namespace windlass::database::postgres {

std::unique_ptr<Witness> MakeWitness(Connection& connection);

// As Witness::ReadCatalog; it holds every schema.
absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadWholeCatalog(Connection& connection);

}  // namespace windlass::database::postgres
