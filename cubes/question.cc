#include "cubes/question.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "cubes/aggregate.h"
#include "cubes/views.h"

namespace windlass::cubes {
namespace {

absl::StatusOr<Report> BuiltCube(Warehouse& warehouse, const std::string& name) {
  WL_ASSIGN(std::optional<Report> cube, FindReport(warehouse, "cube/" + name, false));
  if (cube && cube->live) return *std::move(cube);
  return Failed(Diagnostic{.headline = fmt::format("cube `{}` has not been built yet", name),
                           .next = "run `windlass run` or `windlass prepare`"}
                    .Text());
}

absl::StatusOr<CubeAnswerPlan::Read> SmallestTable(Warehouse& warehouse, const Report& cube,
                                                   const Strings& needed) {
  const Build& build = *cube.live;
  std::vector<std::int64_t> rows(build.roll_ups.size() + 1);
  if (cube.next) {
    // The partitions on record are those of the build under way.
    WL_ASSIGN(const std::string count, warehouse.Value("SELECT count(*) FROM " + build.table));
    rows[0] = ToInteger(count);
    for (size_t i = 1; i < rows.size(); ++i) rows[i] = build.roll_ups[i - 1].rows;
  } else {
    WL_ASSIGN(const std::vector<Partition> partitions, ReadPartitions(warehouse, cube));
    for (const Partition& partition : partitions) {
      for (size_t i = 0; i < std::min(rows.size(), partition.extents.size()); ++i) {
        rows[i] += partition.extents[i].rows;
      }
    }
  }
  size_t best = 0;
  for (size_t i = 1; i < rows.size(); ++i) {
    const bool answers = std::ranges::all_of(needed, [&](const std::string& name) {
      const int place = FindBy(build, name);
      return place >= 0 && (build.roll_ups[i - 1].columns >> place & 1) != 0;
    });
    if (answers && rows[i] < rows[best]) best = i;
  }
  CubeAnswerPlan::Read read{cube.name(), build.Tables()[best], best > 0, {}, rows[best], rows[0]};
  for (const ByColumn& column : ColumnsOfTable(build, best)) read.by.push_back(column.name);
  return read;
}

// The columns that a question may name. Collects the `by` columns and joins that the named ones
// need.
class QuestionColumns {
 public:
  struct Column {
    std::string name;
    std::string value;
    const DimensionJoin* join = nullptr;
  };

  QuestionColumns(const Warehouse& warehouse, const Report& cube,
                  const std::vector<DimensionJoin>& dimensions)
      : cube_(cube.name()) {
    for (const ByColumn& by : cube.live->by) {
      columns_.push_back({by.name, "windlass_cube." + warehouse.Quote(by.name) + by.collate});
    }
    for (const DimensionJoin& join : dimensions) {
      for (const auto& [name, value] : join.attributes) columns_.push_back({name, value, &join});
    }
  }

  absl::StatusOr<Column> Use(const std::string& name) {
    auto found = std::ranges::find(columns_, name, &Column::name);
    if (found == columns_.end()) {
      found =
          std::ranges::find(columns_, Lower(name), [](const Column& c) { return Lower(c.name); });
    }
    if (found == columns_.end()) {
      Strings names;
      for (const Column& column : columns_) names.push_back(column.name);
      return BadInput(fmt::format("cube `{}` has no column `{}` to group or filter by; it has: {}",
                                  cube_, name, names.empty() ? "none" : Join(names)));
    }
    if (found->join != nullptr && !Contains(joins, found->join->sql))
      joins.push_back(found->join->sql);
    for (const std::string& by :
         found->join != nullptr ? found->join->columns : Strings{found->name}) {
      if (!Contains(needed, by)) needed.push_back(by);
    }
    return *found;
  }

  Strings needed;  // of `by`
  Strings joins;

 private:
  std::string cube_;
  std::vector<Column> columns_;
};

std::string FilterSql(const Warehouse& warehouse, const std::string& column,
                      const std::optional<std::string>& value, Bindings& bindings) {
  if (!value) return column + " IS NULL";
  const std::string name = fmt::format("value{}", bindings.size() + 1);
  bindings[name] = *value;
  const sql::CubeSql::Expressions& expressions = warehouse.fragments().expressions;
  double number = 0;
  const bool numeric = absl::SimpleAtod(*value, &number) && std::isfinite(number);
  return (numeric ? expressions.equals_number : expressions.equals_text)(column, ":" + name);
}

}  // namespace

absl::StatusOr<CubeAnswerPlan> PlanCubeAnswer(const plan::Plan& plan, const CubeQuestion& question,
                                              database::Connection& connection) {
  Warehouse warehouse(plan, connection);
  WL_ASSIGN(const Report cube, BuiltCube(warehouse, question.cube));
  WL_ASSIGN(const auto joins, JoinDimensions(warehouse, *cube.live));
  QuestionColumns columns(warehouse, cube, joins);

  CubeAnswerPlan answer;
  Strings selected;
  Strings grouping;
  Strings order;
  for (const std::string& name : question.by) {
    WL_ASSIGN(const auto column, columns.Use(name));
    if (Contains(grouping, column.value)) continue;
    selected.push_back(column.value + " AS " + warehouse.Quote(column.name));
    grouping.push_back(column.value);
    order.push_back(warehouse.fragments().expressions.nulls_last(column.value, grouping.size()));
  }
  std::map<std::string, Strings> choices;
  for (const CubeQuestion::Filter& filter : question.filters) {
    WL_ASSIGN(const auto column, columns.Use(filter.column));
    choices[column.name].push_back(
        FilterSql(warehouse, column.value, filter.value, answer.bindings));
  }

  std::vector<Report> members;
  for (const std::string& name : cube.live->members) {
    WL_ASSIGN(members.emplace_back(), BuiltCube(warehouse, name));
    if (!members.back().live->members.empty()) {
      return Failed(fmt::format("cube `{}` has become virtual; run `windlass prepare`", name));
    }
  }
  Strings tables;
  for (const Report& member : members.empty() ? std::vector{cube} : members) {
    WL_ASSIGN(answer.reads.emplace_back(), SmallestTable(warehouse, member, columns.needed));
    tables.push_back(answer.reads.back().table);
  }
  Build build = *cube.live;
  build.table = tables[0];
  if (!members.empty()) {
    WL_ASSIGN(build, SideBySide(warehouse, members, tables, columns.needed));
  }

  for (const Measure& measure : build.measures) {
    selected.push_back(Answer(measure, "windlass_cube", !grouping.empty()) + " AS " +
                       warehouse.Quote(measure.name));
  }
  answer.sql = fmt::format("SELECT {} FROM {} AS windlass_cube{}", Join(selected), build.table,
                           Join(columns.joins, ""));
  Strings conditions;
  for (const auto& [column, any] : choices) conditions.push_back("(" + Join(any, " OR ") + ")");
  if (!conditions.empty()) answer.sql += " WHERE " + Join(conditions, " AND ");
  if (!grouping.empty()) answer.sql += GroupBy(grouping) + " ORDER BY " + Join(order);
  return answer;
}

}  // namespace windlass::cubes
