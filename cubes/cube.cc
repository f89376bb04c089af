// The loaders of cubes and of virtual cubes.
#include <algorithm>

#include "cubes/aggregate.h"
#include "cubes/build.h"
#include "cubes/design.h"
#include "cubes/loaders.h"
#include "cubes/retired.h"
#include "cubes/steps.h"
#include "cubes/views.h"
#include "loaders/checks.h"
#include "loaders/sql/sql.h"
#include "sql/url.h"

namespace windlass::cubes {
namespace {

absl::Status BadReport(const plan::Plan& plan, const plan::Step& step, const std::string& cause,
                       const std::string& next) {
  return BadInput(Diagnostic{.headline = fmt::format("step `{}` cannot be prepared", step.id),
                             .place = fmt::format("{}:{}", plan.file, step.line),
                             .cause = cause,
                             .next = next}
                      .Text());
}

class CubeLoader : public loaders::Loader {
 public:
  // A cube is `stacked` if its fact is a dimension or another cube. That is not ready when
  // partitions are defined, so the cube has one partition, and is defined in that partition's step.
  CubeLoader(const plan::Cube& cube, bool stacked, std::vector<loaders::Sequence> clear,
             std::vector<loaders::Sequence> checks)
      : cube_(cube),
        stacked_(stacked),
        clear_(loaders::MakeSequenceLoader(std::move(clear), true)),
        checks_(loaders::MakeChecksLoader(std::move(checks))) {}

  absl::Status Run(loaders::Attempt& attempt) const override {
    if (attempt.part == 0) {
      WL_TRY(clear_->Run(attempt));
      if (!stacked_) return DefinePartitions(attempt, cube_);
      attempt.parts = 1;
      attempt.note = DescriptionNote(fmt::format("1 partition, since it reads `{}`", cube_.fact));
      return absl::OkStatus();
    }
    if (stacked_) WL_TRY(DefinePartitions(attempt, cube_));
    attempt.parts = 0;
    WL_ASSIGN(const bool shown, ProcessPartition(attempt, cube_));
    return shown ? checks_->Run(attempt) : absl::OkStatus();
  }

  absl::Status Check(loaders::Attempt& attempt, Strings& warnings) const override {
    WL_TRY(clear_->Check(attempt, warnings));
    WL_TRY(CheckCube(attempt, cube_, warnings));
    return checks_->Check(attempt, warnings);
  }

  std::vector<loaders::Sequence> Sequences() const override { return clear_->Sequences(); }

 private:
  const plan::Cube& cube_;
  bool stacked_;
  std::unique_ptr<loaders::Loader> clear_;
  std::unique_ptr<loaders::Loader> checks_;
};

// Reads its members' tables, not their views, which are then free to change.
class VirtualCubeLoader : public loaders::Loader {
 public:
  explicit VirtualCubeLoader(const plan::VirtualCube& cube) : cube_(cube) {}

  absl::Status Run(loaders::Attempt& attempt) const override {
    Warehouse warehouse(attempt);
    WL_ASSIGN(Report report, OpenReport(warehouse, attempt.step.id));
    WL_TRY(DropRetired(warehouse, report));
    std::vector<Report> members;
    Strings tables;
    for (const std::string& name : cube_.cubes) {
      WL_ASSIGN(std::optional<Report> member, FindReport(warehouse, "cube/" + name, false));
      if (!member || !member->live || !member->live->members.empty()) {
        return WithRemedy(fmt::format("cube `{}` has not been built", name),
                          "enable it, or take it out of `virtual`; then run `windlass run`");
      }
      tables.push_back(member->live->table);
      members.push_back(*std::move(member));
    }
    // It may have been a cube with tables of its own.
    Retire(report.live, report);
    Retire(std::exchange(report.next, std::nullopt), report);
    WL_ASSIGN(report.live, SideBySide(warehouse, members, tables, cube_.by));
    WL_TRY(PublishChecked(warehouse, report));
    WL_TRY(DropRetiredWithCommit(warehouse, report));
    attempt.note = DescriptionNote("shows " + Join(cube_.cubes));
    return SaveReport(warehouse, report);
  }

  absl::Status Check(loaders::Attempt& attempt, Strings& /*warnings*/) const override {
    Warehouse warehouse(attempt);
    return OwnObjectExists(warehouse, {.plan = attempt.plan.name, .step = attempt.step.id})
        .status();
  }

  std::vector<loaders::Sequence> Sequences() const override { return {}; }

 private:
  const plan::VirtualCube& cube_;
};

}  // namespace

absl::Status CheckReportSql(const plan::Plan& plan, const plan::Step& step,
                            const std::string& sql) {
  WL_TRY(sql::CheckUrl(plan.warehouse.url));
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  if (dialect.cubes() == nullptr) {
    return BadReport(plan, step,
                     fmt::format("a {} warehouse cannot hold dimensions or cubes", dialect.name()),
                     "write it as a `[[procedure]]` in the warehouse's own SQL");
  }
  for (const std::string& name : sql::ParameterNames(dialect, sql)) {
    if (plan.vars.contains(name)) continue;
    return BadReport(plan, step, fmt::format("it binds `:{}`, which is not in `[vars]`", name),
                     "dimensions and cubes have no window or project, and can bind only `[vars]`");
  }
  return absl::OkStatus();
}

std::string DescriptionNote(std::string description) {
  std::ranges::replace(description, '\n', ' ');
  return "description=" + description;
}

absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeCubeLoader(const plan::Plan& plan,
                                                                const plan::Step& step) {
  using CubeAction = std::shared_ptr<const plan::Cube>;
  const plan::Cube& cube = *std::get<CubeAction>(step.action);
  for (const plan::Measure& measure : cube.measures) {
    WL_TRY(CheckReportSql(plan, step, measure.argument));
  }
  if (cube.optimization.value_or(0) > 0 && cube.by.size() > kMostDesignColumns) {
    return BadReport(plan, step,
                     fmt::format("roll-ups are designed for up to {} `by` columns, not {}",
                                 kMostDesignColumns, cube.by.size()),
                     "remove `optimization`, or move attributes into a dimension");
  }
  bool stacked = false;
  for (const plan::Step& other : plan.steps) {
    if (other.phase < plan::Phase::kDimension || Lower(other.name) != Lower(cube.fact)) {
      continue;
    }
    stacked = true;
    const auto* beneath = std::get_if<CubeAction>(&other.action);
    if (other.phase == plan::Phase::kCube &&
        (beneath == nullptr || (*beneath)->pass >= cube.pass)) {
      return BadReport(plan, step,
                       fmt::format("its `fact` is `{}`, which is not finished before it", other.id),
                       "name a table or a view, or a cube of a lower `pass` that is not virtual");
    }
  }
  WL_ASSIGN(std::vector<loaders::Sequence> clear,
            loaders::SplitScripts(plan, step, plan.warehouse, step.clear));
  WL_ASSIGN(std::vector<loaders::Sequence> checks,
            loaders::SplitScripts(plan, step, plan.warehouse, step.checks));
  return std::make_unique<CubeLoader>(cube, stacked, std::move(clear), std::move(checks));
}

absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeVirtualCubeLoader(const plan::Plan& plan,
                                                                       const plan::Step& step) {
  WL_TRY(CheckReportSql(plan, step, ""));
  return std::make_unique<VirtualCubeLoader>(std::get<plan::VirtualCube>(step.action));
}

}  // namespace windlass::cubes
