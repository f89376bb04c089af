#include "database/connection.h"

namespace windlass::database {

absl::Status Connection::Transact(const ReceiptMove& move, Durability durability,
                                  std::span<const std::string_view> statements,
                                  const Bindings& bindings, const StatementDone& done) {
  absl::Status status = [&] {
    WL_TRY(Begin({&move, 1}, durability));
    for (size_t i = 0; i < statements.size(); ++i) {
      const absl::StatusOr<std::int64_t> rows = Execute(statements[i], bindings);
      if (!rows.ok()) return With(rows.status(), Detail::kSequence, std::to_string(i + 1));
      WL_TRY(done(*rows));
    }
    return Commit();
  }();
  if (!status.ok()) Rollback();
  return status;
}

}  // namespace windlass::database
