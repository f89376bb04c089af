#include "cubes/early_checks.h"

#include "loaders/checks.h"
#include "loaders/sql/sql.h"

namespace windlass::cubes {
namespace {

// Puts `definition` first in the check's WITH clause, where it hides the table of its name. Empty
// for a check that is no SELECT.
std::string WithDefinition(const sql::Dialect& dialect, const std::string& check,
                           const std::string& definition) {
  sql::Scanner scanner(dialect, check);
  sql::Token head = scanner.Next();
  if (head.IsAny({"select", "("})) return fmt::format("WITH {} {}", definition, check);
  if (!head.Is("with")) return "";
  if (const sql::Token second = scanner.Next(); second.Is("recursive")) head = second;
  const size_t end = head.offset + head.text.size();
  return fmt::format("{} {},{}", check.substr(0, end), definition, check.substr(end));
}

}  // namespace

absl::Status CheckBeforeSwitch(Warehouse& warehouse, const std::string& query) {
  if (!warehouse.ddl_commits()) return absl::OkStatus();
  const loaders::Attempt& attempt = *warehouse.attempt();
  WL_ASSIGN(const std::vector<loaders::Sequence> checks,
            loaders::SplitScripts(attempt.plan, attempt.step, attempt.plan.warehouse,
                                  attempt.step.checks));
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(attempt.step.name));
  const std::string definition = fmt::format("{} AS ({})", warehouse.Quote(name.name), query);
  // The step's own transaction would keep a lock on what it read, and the switch would wait for it.
  WL_ASSIGN(Warehouse* const beside, warehouse.ForDdl());
  for (const loaders::Sequence& check : checks) {
    const std::string sql = WithDefinition(warehouse.dialect(), check.sql, definition);
    if (sql.empty()) continue;
    const absl::Status passed = loaders::RunCheck(beside->connection(), sql, attempt.bindings);
    if (!passed.ok()) return loaders::At(With(passed, Detail::kOffset, "0"), check);
  }
  return absl::OkStatus();
}

}  // namespace windlass::cubes
