// The receipts of a DuckDB warehouse.
#pragma once

#include <memory>

#include "database/duckdb/session.h"

namespace windlass::database::duckdb {

std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Session& session);

}  // namespace windlass::database::duckdb
