// Drops what was made for a dimension or a cube.
#include "cubes/build.h"
#include "cubes/loaders.h"
#include "cubes/views.h"

namespace windlass::cubes {

absl::Status ForgetReport(const plan::Plan& plan, const std::string& step,
                          database::Connection& warehouse) {
  if (warehouse.dialect().abilities().ddl_commits) return absl::OkStatus();
  Session session(plan, warehouse);
  WL_ASSIGN(std::optional<Report> found, FindReport(session, step, true));
  if (!found) return absl::OkStatus();
  const bool cube = step.starts_with("cube/");

  WL_ASSIGN(const std::vector<Report> reports, AllReports(session));
  for (const Report& other : reports) {
    if (cube && other.plan == plan.name && other.live &&
        Contains(other.live->members, found->name())) {
      return WithRemedy(
          fmt::format("the virtual cube `{}` still shows `{}`", other.name(), found->name()),
          fmt::format("run `windlass forget {} --yes` first, or `windlass prepare` if the plan has "
                      "changed its `virtual`",
                      other.step));
    }
  }

  Strings drops;
  // Whatever someone else has since put under its name stays.
  const absl::StatusOr<bool> own = OwnObjectExists(session, *found);
  if (!own.ok() && DetailOf(own.status(), Detail::kNext).empty()) return own.status();
  if (own.value_or(false)) {
    if (!cube) WL_TRY(PublishCubesOf(session, found->name(), {found->name()}));
    WL_ASSIGN(const std::string name, warehouse.tables().QuoteTable(found->name()));
    drops.push_back((cube ? "DROP VIEW " : "DROP TABLE ") + name);
  }
  Retire(found->live, *found);
  Retire(found->next, *found);
  for (const std::string& table : found->retired) drops.push_back("DROP TABLE IF EXISTS " + table);
  WL_TRY(session.Alter(drops));
  for (const char* table : {"windlass_reports", "windlass_partitions", "windlass_rewrites"}) {
    WL_TRY(
        session.Do(fmt::format("DELETE FROM {} WHERE {}", table, kOfReport), KeyOfReport(*found)));
  }
  return absl::OkStatus();
}

}  // namespace windlass::cubes
