// What PostgreSQL adds to the receipts: advisory locks, and whole steps in one round trip.
#pragma once

#include <memory>

#include "database/postgres/client.h"
#include "database/postgres/transactions.h"

namespace windlass::database::postgres {

// `connection` owns the other two, and the result.
std::unique_ptr<ReceiptStore> MakeReceipts(Connection& connection, Client& client,
                                           Transactions& transactions);

}  // namespace windlass::database::postgres
