// What the operator's commands do to the tables that loaders fill.
#pragma once

#include <string>

#include "base/status.h"
#include "database/connection.h"
#include "plan/plan.h"

namespace windlass::loaders {

// For `reset`, in the open transaction: empties those targets of the steps with a watermark that
// exist, whatever foreign keys join them, and forgets loaded files and cube keys.
absl::Status Reset(const plan::Plan& plan, database::Connection& warehouse);

// For `forget`, in the open transaction: drops what windlass made or recorded for the step.
absl::Status Forget(const plan::Plan& plan, const std::string& step,
                    database::Connection& warehouse);

// For `was`, in the open transaction: what is recorded for step `from` passes to step `to`.
absl::Status Rename(const plan::Plan& plan, const std::string& from, const std::string& to,
                    database::Connection& warehouse);

// NotFound for a table that does not exist.
absl::StatusOr<bool> HoldsRows(const std::string& table, database::Connection& warehouse);

}  // namespace windlass::loaders
