#include "loaders/upkeep.h"

#include <set>

#include "database/tables.h"
#include "sql/dialect.h"

namespace windlass::loaders {

absl::Status EmptyTables(const std::vector<std::string>& tables, database::Connection& warehouse) {
  if (tables.empty()) return absl::OkStatus();
  const std::string together = warehouse.dialect().EmptyTogether(tables);
  if (!together.empty()) return warehouse.Execute(together, {}).status();
  // Later steps' tables refer to earlier ones' far more often than the other way round, and one
  // that is refused for a foreign key is tried again once others are empty.
  std::vector<std::string> left(tables.rbegin(), tables.rend());
  while (!left.empty()) {
    std::vector<std::string> refused;
    absl::Status refusal;
    for (const std::string& table : left) {
      absl::Status status = warehouse.Execute("DELETE FROM " + table, {}).status();
      if (status.ok()) continue;
      if (!DetailOf(status, Detail::kCode).starts_with("23")) return status;
      refused.push_back(table);
      refusal = std::move(status);
    }
    if (refused.size() == left.size()) return refusal;
    left = std::move(refused);
  }
  return absl::OkStatus();
}

absl::Status EmptyTargets(const plan::Plan& plan, database::Connection& warehouse) {
  std::set<std::string> seen;
  std::vector<std::string> tables;
  for (const plan::Step& step : plan.steps) {
    if (!step.has_watermark()) continue;
    for (const std::string& target : step.targets) {
      if (!seen.insert(target).second) continue;
      WL_ASSIGN(const std::optional<database::Table> table, warehouse.tables().Describe(target));
      if (table) tables.push_back(table->sql);
    }
  }
  return EmptyTables(tables, warehouse);
}

absl::StatusOr<bool> HoldsRows(const std::string& table, database::Connection& warehouse) {
  WL_ASSIGN(const std::optional<database::Table> found, warehouse.tables().Describe(table));
  if (!found) return absl::NotFoundError(fmt::format("there is no table `{}`", table));
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(fmt::format("SELECT 1 FROM {} LIMIT 1", found->sql), {}, 1));
  return !rows.values.empty();
}

}  // namespace windlass::loaders
