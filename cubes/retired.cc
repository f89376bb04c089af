#include "cubes/retired.h"

#include <algorithm>

#include "base/log.h"

namespace windlass::cubes {
namespace {

// Returns the tables that stay, because a view or a reader uses them.
absl::StatusOr<Strings> DropUnused(Warehouse& warehouse, const Strings& tables) {
  const sql::CubeSql& fragments = warehouse.fragments();
  Strings kept;
  for (const std::string& table : tables) {
    std::string used;
    if (warehouse.ddl_commits()) {
      WL_ASSIGN(used,
                warehouse.Value(fragments.committing_ddl.view_uses_table(), {{"name", table}}));
    }
    if (used.empty()) {
      absl::Status status = warehouse.Alter({"DROP TABLE IF EXISTS " + table}, 0);
      if (status.ok()) continue;
      if (!fragments.changes.others_depend_on_it.In(status) &&
          !fragments.changes.lock_timed_out.In(status)) {
        return status;
      }
    }
    kept.push_back(table);
  }
  return kept;
}

}  // namespace

void Retire(const std::optional<Build>& build, Report& report) {
  if (build) std::ranges::copy(build->Tables(), std::back_inserter(report.retired));
}

absl::StatusOr<Strings> TablesMadeFor(Warehouse& warehouse, const Report& report) {
  WL_ASSIGN(const std::vector<Strings> rows,
            warehouse.Select(warehouse.fragments().committing_ddl.tables_with_prefix(),
                             {{"prefix", report.Tag() + "_"}}));
  Strings tables;
  for (const Strings& row : rows) tables.push_back(row[0]);
  return tables;
}

absl::Status DropRetired(Warehouse& warehouse, Report& report) {
  if (warehouse.ddl_commits()) {
    WL_ASSIGN(report.retired, TablesMadeFor(warehouse, report));
    for (const std::optional<Build>& build : {report.live, report.next}) {
      if (!build) continue;
      for (const std::string& table : build->Tables()) std::erase(report.retired, table);
    }
  }
  if (report.retired.empty()) return absl::OkStatus();
  // A virtual cube reads its members' old tables until its own step has run.
  WL_ASSIGN(const std::vector<Report> reports, AllReports(warehouse));
  Strings needed;
  for (const Report& other : reports) {
    if (!other.live || other.live->members.empty() || other.step == report.step) continue;
    std::ranges::copy(sql::WordsOf(warehouse.dialect(), other.view), std::back_inserter(needed));
  }
  Strings unneeded;
  Strings kept;
  for (const std::string& table : report.retired) {
    (Contains(needed, table) ? kept : unneeded).push_back(table);
  }
  WL_ASSIGN(report.retired, DropUnused(warehouse, unneeded));
  report.retired.insert(report.retired.end(), kept.begin(), kept.end());
  return absl::OkStatus();
}

absl::Status DropRetiredWithCommit(Warehouse& warehouse, Report& report) {
  if (!warehouse.ddl_commits()) return DropRetired(warehouse, report);
  if (!report.retired.empty()) DropAfterCommit(warehouse, report, report.retired);
  return absl::OkStatus();
}

void DropAfterCommit(Warehouse& warehouse, const Report& report, Strings tables) {
  warehouse.AfterCommit([tag = report.Tag(), tables = std::move(tables)](Warehouse& later) {
    WL_TRY(later.Reserve(tag));
    return DropUnused(later, tables).status();
  });
}

absl::Status CleanUpAfter(absl::Status error, Warehouse& warehouse, Report committed) {
  if (error.ok() || !warehouse.ddl_commits()) return error;
  if (const absl::Status dropped = DropRetired(warehouse, committed); !dropped.ok()) {
    log::Debug("the next attempt of `{}` will drop its unused tables: {}", committed.step,
               MessageOf(dropped));
  }
  return error;
}

}  // namespace windlass::cubes
