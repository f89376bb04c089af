// The views and tables that stay behind when a model gets another `schema`.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "database/connection.h"
#include "plan/plan.h"

namespace windlass::loaders::model {

struct LeftBehind {
  const plan::Step* step;
  std::string table;  // as plan::Model::table had it
};

// Those that still exist, of the plan's models.
absl::StatusOr<std::vector<LeftBehind>> FindLeftBehind(const plan::Plan& plan,
                                                       database::Connection& warehouse);

}  // namespace windlass::loaders::model
