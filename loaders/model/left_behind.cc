#include "loaders/model/left_behind.h"

#include <fmt/format.h>

#include <map>
#include <optional>

#include "database/tables.h"

namespace windlass::loaders::model {

absl::StatusOr<std::vector<LeftBehind>> FindLeftBehind(const plan::Plan& plan,
                                                       database::Connection& warehouse) {
  std::vector<LeftBehind> left;
  const std::string records = warehouse.receipts().Qualified("windlass_models");
  WL_ASSIGN(const std::optional<database::Table> installed, warehouse.tables().Describe(records));
  if (!installed) return left;
  WL_ASSIGN(
      const database::Rows rows,
      warehouse.Query(
          fmt::format("SELECT step, target FROM {} WHERE plan = :plan ORDER BY 1, 2", records),
          {{"plan", plan.name}}, database::Connection::kAllRows));
  std::map<std::string, const plan::Step*> steps;
  for (const plan::Step& step : plan.steps) steps[step.id] = &step;
  for (const std::vector<Scalar>& row : rows.values) {
    const plan::Step* step = steps[FormatScalar(row[0])];
    const std::string table = FormatScalar(row[1]);
    if (step == nullptr || step->traits().builds == table) continue;
    WL_ASSIGN(const std::optional<database::Table> found, warehouse.tables().Describe(table));
    if (found) left.push_back({step, table});
  }
  return left;
}

}  // namespace windlass::loaders::model
