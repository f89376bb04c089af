// What the operator's commands do to the tables that loaders fill.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "database/connection.h"
#include "plan/plan.h"

namespace windlass::loaders {

// In the open transaction: empties the tables, whatever foreign keys join them.
absl::Status EmptyTables(const std::vector<std::string>& tables, database::Connection& warehouse);

// For `reset`, in the open transaction: empties those targets of the steps with a watermark that
// exist, whatever foreign keys join them.
absl::Status EmptyTargets(const plan::Plan& plan, database::Connection& warehouse);

// NotFound for a table that does not exist.
absl::StatusOr<bool> HoldsRows(const std::string& table, database::Connection& warehouse);

}  // namespace windlass::loaders
