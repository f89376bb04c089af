#include "engine/actions.h"

#include "cubes/loaders.h"
#include "loaders/command/command.h"
#include "loaders/copy/copy.h"
#include "loaders/csv.h"
#include "loaders/function/function.h"
#include "loaders/sql/mariadb_sql.h"
#include "loaders/sql/sql.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeAction(const plan::Plan& plan,
                                                            const plan::Step& step,
                                                            const loaders::Functions& functions) {
  const plan::Action& action = step.action;
  WL_TRY(sql::CheckUrl(plan.warehouse.url));
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  if (dialect.abilities().ddl_commits) {
    WL_TRY(loaders::CheckForMariaDb(plan, step));
    if (step.phase == plan::Phase::kSetup && step.atomic() &&
        std::holds_alternative<plan::Sql>(action)) {
      return loaders::MakeMariaDbSetupLoader(plan, step);
    }
  }
  if (std::holds_alternative<plan::Sql>(action)) return loaders::MakeSqlLoader(plan, step);
  if (std::holds_alternative<plan::Command>(action)) return loaders::MakeCommandLoader(plan, step);
  if (std::holds_alternative<plan::Copy>(action)) return loaders::MakeCopyLoader(plan, step);
  if (std::holds_alternative<plan::Csv>(action)) return loaders::MakeCsvLoader(plan, step);

  if (std::holds_alternative<plan::Dimension>(action))
    return cubes::MakeDimensionLoader(plan, step);
  if (std::holds_alternative<plan::VirtualCube>(action))
    return cubes::MakeVirtualCubeLoader(plan, step);
  if (std::holds_alternative<plan::Function>(action)) {
    return loaders::MakeFunctionLoader(plan, step, functions);
  }

  return BadInput(fmt::format("step `{}` has an action that this build cannot run", step.id));
}

}  // namespace

absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                            const plan::Step& step,
                                                            const loaders::Functions& functions) {
  if (std::holds_alternative<std::shared_ptr<const plan::Cube>>(step.action)) {
    return cubes::MakeCubeLoader(plan, step);
  }
  WL_ASSIGN(auto action, MakeAction(plan, step, functions));
  WL_ASSIGN(auto loader, loaders::WithClearAndChecks(plan, step, std::move(action)));
  return cubes::RecordingRewrites(plan, step, std::move(loader));
}

}  // namespace windlass::engine
