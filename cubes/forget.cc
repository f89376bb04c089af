// Drops what was made for a dimension or a cube.
#include "base/hint.h"
#include "cubes/loaders.h"
#include "cubes/retired.h"
#include "cubes/views.h"

namespace windlass::cubes {

absl::Status ForgetReport(const plan::Plan& plan, const std::string& step,
                          database::Connection& connection) {
  const bool cube = step.starts_with("cube/");
  if (connection.dialect().cubes() == nullptr || (!cube && !step.starts_with("dimension/"))) {
    return absl::OkStatus();
  }
  Warehouse warehouse(plan, connection);
  WL_ASSIGN(std::optional<Report> found, FindReport(warehouse, step, true));
  const bool recorded = found.has_value();
  // Where DDL commits, a step that never completed may still have made tables.
  if (!recorded && !warehouse.ddl_commits()) return absl::OkStatus();
  if (!recorded) found = Report{.plan = plan.name, .step = step};
  WL_TRY(warehouse.Reserve(found->Tag()));

  WL_ASSIGN(const std::vector<Report> reports, AllReports(warehouse));
  for (const Report& other : reports) {
    if (cube && other.plan == plan.name && other.live &&
        Contains(other.live->members, found->name())) {
      return WithRemedy(
          fmt::format("the virtual cube `{}` still shows `{}`", other.name(), found->name()),
          fmt::format("run `{}` first, or `windlass prepare` if the plan has "
                      "changed its `virtual`",
                      Hint({"forget", other.step, "--yes"})));
    }
  }

  Strings drops;
  // Whatever someone else has since put under its name stays.
  const absl::StatusOr<bool> own = OwnObjectExists(warehouse, *found);
  if (!own.ok() && DetailOf(own.status(), Detail::kNext).empty()) return own.status();
  if (own.value_or(false)) {
    if (!cube) WL_TRY(PublishCubesOf(warehouse, found->name(), {found->name()}));
    WL_ASSIGN(const std::string name, connection.tables().QuoteTable(found->name()));
    drops.push_back((cube ? "DROP VIEW " : "DROP TABLE ") + name);
  }
  Retire(found->live, *found);
  Retire(found->next, *found);
  if (warehouse.ddl_commits()) {
    WL_ASSIGN(found->retired, TablesMadeFor(warehouse, *found));
  }
  for (const std::string& table : found->retired) drops.push_back("DROP TABLE IF EXISTS " + table);
  WL_TRY(warehouse.Alter(drops));
  if (!recorded) return absl::OkStatus();
  for (const char* table : {"windlass_reports", "windlass_partitions", "windlass_rewrites"}) {
    WL_TRY(warehouse.Do(fmt::format("DELETE FROM {} WHERE {}", table, kOfReport),
                        KeyOfReport(*found)));
  }
  return absl::OkStatus();
}

}  // namespace windlass::cubes
