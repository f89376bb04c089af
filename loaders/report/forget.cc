// Drops what was made for a dimension or a cube.
#include "loaders/report/build.h"
#include "loaders/report/loaders.h"
#include "loaders/report/views.h"

namespace windlass::loaders {

absl::Status ForgetReport(const plan::Plan& plan, const std::string& step,
                          database::Connection& warehouse) {
  using report::Report;
  if (warehouse.dialect() == database::Dialect::kOdbc) return absl::OkStatus();
  report::Session session(plan, warehouse);
  WL_ASSIGN(std::optional<Report> found, report::FindReport(session, step, true));
  if (!found) return absl::OkStatus();
  const bool cube = step.starts_with("cube/");

  WL_ASSIGN(const std::vector<Report> reports, report::AllReports(session));
  for (const Report& other : reports) {
    if (cube && other.plan == plan.name && other.live &&
        report::Contains(other.live->members, found->name())) {
      return report::WithRemedy(
          fmt::format("the virtual cube `{}` still shows `{}`", other.name(), found->name()),
          fmt::format("run `windlass forget {} --yes` first, or `windlass prepare` if the plan has "
                      "changed its `virtual`",
                      other.step));
    }
  }

  report::Strings drops;
  // Whatever someone else has since put under its name stays.
  const absl::StatusOr<bool> own = report::OwnObjectExists(session, *found);
  if (!own.ok() && DetailOf(own.status(), Detail::kNext).empty()) return own.status();
  if (own.value_or(false)) {
    if (!cube) WL_TRY(report::PublishCubesOf(session, found->name(), {found->name()}));
    WL_ASSIGN(const std::string name, warehouse.tables().QuoteTable(found->name()));
    drops.push_back((cube ? "DROP VIEW " : "DROP TABLE ") + name);
  }
  report::Retire(found->live, *found);
  report::Retire(found->next, *found);
  for (const std::string& table : found->retired) drops.push_back("DROP TABLE IF EXISTS " + table);
  WL_TRY(session.Alter(drops));
  for (const char* table : {"windlass_reports", "windlass_partitions", "windlass_rewrites"}) {
    WL_TRY(session.Do(fmt::format("DELETE FROM {} WHERE {}", table, report::kOfReport),
                      report::KeyOfReport(*found)));
  }
  return absl::OkStatus();
}

}  // namespace windlass::loaders
