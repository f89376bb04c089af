#include "engine/world.h"

#include "engine/actions.h"
#include "loaders/flow.h"
#include "loaders/upkeep.h"

namespace windlass::engine {

absl::Status World::Reset(const plan::Plan& plan, database::Connection& warehouse) {
  return ResetTables(plan, warehouse);
}

absl::Status World::Forget(const plan::Plan& plan, const std::string& step,
                           database::Connection& warehouse) {
  return ForgetRecords(plan, step, warehouse);
}

absl::Status World::Rename(const plan::Plan& plan, const std::string& from, const std::string& to,
                           database::Connection& warehouse) {
  return RenameRecords(plan, from, to, warehouse);
}

absl::StatusOr<bool> World::HoldsRows(const std::string& table, database::Connection& warehouse) {
  return loaders::HoldsRows(table, warehouse);
}

bool World::UsesWindow(const plan::Plan& plan, const plan::Step& step) {
  return loaders::UsesWindow(plan, step);
}

}  // namespace windlass::engine
