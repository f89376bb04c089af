// A receipt as a row of `windlass_receipts`, for every kind of warehouse.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "base/status.h"
#include "database/migrations.h"
#include "database/receipts.h"

namespace windlass::database {

// The columns after `plan` and `step`, in the order in which the migrations add them.
std::span<const OwnColumn> ReceiptColumns();

// Whether the first version of the table lacked the column.
bool IsAddedLater(const OwnColumn& column);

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
