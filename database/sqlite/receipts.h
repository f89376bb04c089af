// What SQLite adds to the receipts: cached statements, and fences in a file.
#pragma once

#include <memory>

#include "database/sqlite/session.h"

namespace windlass::database::sqlite {

// `connection` owns `session` and the result.
std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Session& session);

}  // namespace windlass::database::sqlite
