// The receipts' tables in a SQLite warehouse. The caller holds the transaction.
#pragma once

#include <string>

#include "database/sqlite/session.h"

namespace windlass::database::sqlite {

// Empty where the tables do not exist.
absl::StatusOr<std::string> ReadWarehouseId(Session& session);
absl::Status CreateReceipts(Session& session, const std::string& new_id);
absl::StatusOr<Receipts> SelectReceipts(Session& session);
absl::Status MoveReceipt(Session& session, const ReceiptMove& move);
absl::Status AnnotateReceipt(Session& session, const std::string& step, std::int32_t parts,
                             const std::string& note);
// Always writes a page, so that its commit syncs.
absl::Status StoreHead(Session& session, const ChainHead& head);

}  // namespace windlass::database::sqlite
