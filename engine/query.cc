#include "engine/query.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "database/tables.h"
#include "engine/messages.h"
#include "sql/cube_sql.h"

namespace windlass::engine {
namespace {

absl::StatusOr<std::string> CubeNamed(const plan::Plan& plan, const std::string& written) {
  std::vector<std::string> names;
  for (const plan::Step& step : plan.steps) {
    if (step.phase != plan::Phase::kCube) continue;
    if (absl::EqualsIgnoreCase(step.name, written) || step.id == written) return step.name;
    names.push_back(step.name);
  }
  return BadInput(fmt::format("the plan has no cube `{}`; it has: {}", written,
                              names.empty() ? "none" : absl::StrJoin(names, ", ")));
}

absl::StatusOr<CubeAnswer> AskCube(const plan::Plan& plan, const cubes::CubeQuestion& question,
                                   bool explain, database::Connection& warehouse) {
  CubeAnswer answer;
  WL_ASSIGN(answer.plan, cubes::PlanCubeAnswer(plan, question, warehouse));
  if (explain) return answer;
  WL_ASSIGN(answer.rows,
            warehouse.Query(answer.plan.sql, answer.plan.bindings, database::Connection::kAllRows));
  WL_ASSIGN(const auto reader, warehouse.tables().Read(answer.plan.sql, answer.plan.bindings));
  answer.columns = reader->columns();
  return answer;
}

}  // namespace

absl::StatusOr<CubeAnswer> QueryCube(World& world, const plan::Plan& plan,
                                     cubes::CubeQuestion question, bool explain) {
  WL_ASSIGN(question.cube, CubeNamed(plan, question.cube));
  const auto warehouse = world.Connect(
      loaders::SettingsOf(plan, plan.warehouse, database::Role::kInspector), Watch{&world.stop});
  if (!warehouse.ok()) return Unreachable(plan.warehouse, warehouse.status());
  if ((*warehouse)->dialect().cubes() == nullptr) {
    return BadInput(fmt::format("a {} warehouse has no cubes", (*warehouse)->dialect().name()));
  }
  // A full build that finishes between choosing a table and reading it drops that table.
  for (int tries = 1;; ++tries) {
    absl::StatusOr<CubeAnswer> answer = AskCube(plan, question, explain, **warehouse);
    const std::string code = DetailOf(answer.status(), Detail::kCode);
    if (code.empty()) return answer;
    // SQLSTATE's class 22 is a value that does not fit its type.
    if (code.starts_with("22") && !question.filters.empty()) {
      return BadInput("--where: " + MessageOf(answer.status()));
    }
    if (tries == 3 || !(*warehouse)->dialect().cubes()->changes.no_such_table.In(answer.status()))
      return answer;
  }
}

}  // namespace windlass::engine
