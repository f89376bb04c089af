// What SQLite adds to the receipts: cached statements, and fences in a file.
#pragma once

#include <memory>

#include "database/sqlite/database.h"

namespace windlass::database::sqlite {

// `connection` owns `db` and the result.
std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Database& db);

}  // namespace windlass::database::sqlite
