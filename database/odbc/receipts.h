// windlass's own tables in MariaDB and MySQL. database/receipt_row.h describes them; beside those
// stands `windlass_definitions`, the marks of DDL whose step has not committed.
#pragma once

#include <string>

#include "database/odbc/session.h"
#include "database/receipts.h"

namespace windlass::database::odbc {

// The SQL name of one of them, whatever database a step has switched to.
std::string OwnTable(const Session& session, std::string_view name);

// A type of text whose values are equal only if their bytes are.
std::string ExactText(const Session& session, bool in_key);

// Empty where windlass has never written.
absl::StatusOr<std::string> ReadWarehouseId(Session& session);

// Outside a transaction. The id is written last.
absl::Status CreateReceipts(Session& session, const std::string& new_id);

absl::StatusOr<Receipts> SelectReceipts(Session& session, bool lock);
absl::Status MoveReceipt(Session& session, const ReceiptMove& move);

}  // namespace windlass::database::odbc
