// A receipt as a row of `windlass_receipts`, for every kind of warehouse.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/status.h"
#include "database/receipts.h"

namespace windlass::database {

// The warehouse's tables:
//   windlass_receipts (plan, step, <ReceiptColumns>), keyed by (plan, step)
//   windlass_heads (plan, journal, event, hash), keyed by (plan, journal)
//   windlass_warehouse (one, id), keyed by `one`, which is 1

struct ReceiptColumn {
  enum class Type : std::uint8_t { kInteger, kFlag, kTime, kText };
  std::string_view name;
  Type type;  // only a time may be NULL
};

// The columns after `plan` and `step`. The first two are `counter` and `token`.
std::span<const ReceiptColumn> ReceiptColumns();

// Their names, joined by commas.
std::string ReceiptColumnList();

// One value for each of ReceiptColumns: std::int64_t, bool, Instant, std::string or NULL.
std::vector<Scalar> ReceiptToRow(const Receipt& receipt);

// Takes what ReceiptToRow gives, and also each value as text (a time as ParseTime reads it, in
// UTC) and a flag as 0 or 1. NeedsOperator for a row that windlass cannot have written.
absl::StatusOr<Receipt> ReceiptFromRow(std::string_view step, std::span<const Scalar> row);

// The kAborted error of a compare-and-set that found another receipt.
absl::Status ReceiptChanged(std::string_view step);

// A number below 2^60 that stands for a lock of the plan, the same on every host.
std::int64_t LockKey(std::string_view plan, std::string_view name);

}  // namespace windlass::database
