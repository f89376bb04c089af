#include "cubes/views.h"

#include <algorithm>
#include <map>

#include "base/hint.h"
#include "base/sha256.h"
#include "cubes/aggregate.h"
#include "cubes/early_checks.h"

namespace windlass::cubes {
namespace {

struct ViewColumn {
  std::string name;
  std::string value;
};

struct ViewQuery {
  std::vector<ViewColumn> columns;
  std::string from;

  std::string Sql(const Warehouse& warehouse) const {
    Strings list;
    for (const ViewColumn& column : columns)
      list.push_back(column.value + " AS " + warehouse.Quote(column.name));
    return fmt::format("SELECT {} FROM {}", Join(list), from);
  }
};

// Groups first, so that each group meets its dimensions once.
ViewQuery QueryOfView(const Warehouse& warehouse, const Build& build, const std::string& tag,
                      const std::vector<DimensionJoin>& joins) {
  ViewQuery groups{
      .from = fmt::format("{} AS {}{}", build.table, tag, GroupBy(Grouping(warehouse, build.by)))};
  ViewQuery view;
  const auto add = [&](const std::string& name, const std::string& value) {
    groups.columns.push_back({name, value});
    view.columns.push_back({name, "windlass_cube." + warehouse.Quote(name)});
  };
  for (const ByColumn& column : build.by)
    add(column.name, warehouse.Quote(column.name) + column.collate);
  for (const DimensionJoin& join : joins) {
    for (const auto& [name, value] : join.attributes) view.columns.push_back({name, value});
  }
  for (const Measure& measure : build.measures) {
    add(measure.name, Answer(measure, tag, !build.by.empty()));
  }
  view.from = fmt::format("({}) AS windlass_cube", groups.Sql(warehouse));
  for (const DimensionJoin& join : joins) view.from += join.sql;
  return view;
}

// Where DDL commits, `Report::view` may lag behind the view. The database rewrites a view's query
// but keeps its aliases, so one of them holds a digest of the query.
std::string AliasInView(const Warehouse& warehouse, const Report& report,
                        const std::vector<DimensionJoin>& joins) {
  if (!warehouse.ddl_commits()) return report.Tag();
  const std::string plain =
      QueryOfView(warehouse, *report.live, report.Tag(), joins).Sql(warehouse);
  return fmt::format("{}_v{}", report.Tag(), HexSha256(plain).substr(0, 16));
}

absl::Status ReplaceView(Warehouse& warehouse, const std::string& view, ViewQuery query) {
  const sql::CubeSql::Changes& changes = warehouse.fragments().changes;
  const auto replace = [&] {
    return warehouse.Alter(
        {fmt::format("CREATE OR REPLACE VIEW {} AS {}", view, query.Sql(warehouse))});
  };
  absl::Status status = replace();
  if (!changes.view_columns_differ.In(status)) return status;

  WL_ASSIGN(const std::vector<Strings> grants,
            warehouse.Select(changes.grants(), {{"table", view}}));
  status = warehouse.Alter(
      {"DROP VIEW " + view, fmt::format("CREATE VIEW {} AS {}", view, query.Sql(warehouse))});
  if (status.ok()) {
    for (const Strings& grant : grants) {
      // A grant on a column that is gone is left out.
      status = warehouse.Alter(grant);
      if (!changes.no_such_column.In(status)) WL_TRY(status);
    }
    return absl::OkStatus();
  }
  if (!changes.others_depend_on_it.In(status)) return status;

  // While other views depend on it, it can only gain columns, and only at its end.
  WL_ASSIGN(const std::vector<database::Column> old, warehouse.ColumnsOf(view));
  std::ranges::stable_sort(query.columns, {}, [&old](const ViewColumn& column) {
    return std::ranges::find(old, column.name, &database::Column::name) - old.begin();
  });
  if (absl::Status again = replace(); !changes.view_columns_differ.In(again)) return again;
  return With(status, Detail::kNext,
              fmt::format("the view {} would lose a column or change its type, and windlass drops "
                          "no view that it did not make: drop those that depend on it, run "
                          "`windlass run`, and create them again",
                          view));
}

bool HasUniqueKey(const database::Table& table, Strings key) {
  std::ranges::sort(key);
  return std::ranges::any_of(table.unique_keys, [&key](Strings unique) {
    std::ranges::sort(unique);
    return unique == key;
  });
}

// Nothing if no table or view has the report's name. Else what sql::CubeSql's `find_object` says of
// its query, or an error if windlass did not make it.
absl::StatusOr<std::optional<std::string>> FindOwnObject(Warehouse& warehouse,
                                                         const Report& report) {
  WL_ASSIGN(Bindings about, warehouse.About(report.name()));
  about["tag"] = report.Tag();
  WL_ASSIGN(const std::vector<Strings> found,
            warehouse.Select(warehouse.fragments().catalog.find_object(), about));
  if (found.empty()) return std::optional<std::string>();
  if (found[0][2] == "1") return std::optional(found[0][3]);
  const std::string other_kind = report.step.starts_with("cube/") ? "dimension/" : "cube/";
  WL_ASSIGN(const std::optional<Report> other,
            FindReport(warehouse, other_kind + report.name(), false));
  return WithRemedy(
      fmt::format("the warehouse already has a {} `{}`, which was not made for `{}` of this plan, "
                  "and windlass will not replace it",
                  found[0][1], found[0][0], report.step),
      other ? fmt::format("run `{}`, or choose another `name`",
                          Hint({"forget", other->step, "--yes"}))
            : "choose another `name`, or drop or rename what is there; then run `windlass run`");
}

// The view that the report's live build needs, beside the one that exists.
struct WantedView {
  ViewQuery query;
  bool exists = false;
  bool current = false;
};

absl::StatusOr<WantedView> CompareView(Warehouse& warehouse, const Report& report,
                                       const Withheld& withheld) {
  WL_ASSIGN(const std::optional<std::string> found, FindOwnObject(warehouse, report));
  WL_ASSIGN(const std::vector<DimensionJoin> joins,
            JoinDimensions(warehouse, *report.live, withheld));
  const std::string alias = AliasInView(warehouse, report, joins);
  WantedView wanted{QueryOfView(warehouse, *report.live, alias, joins), found.has_value()};
  wanted.current = found && (warehouse.ddl_commits() ? found->find(alias) != std::string::npos
                                                     : wanted.query.Sql(warehouse) == report.view);
  return wanted;
}

absl::Status MakeView(Warehouse& warehouse, Report& report, const WantedView& wanted) {
  report.view = wanted.query.Sql(warehouse);
  if (wanted.current) return absl::OkStatus();
  WL_ASSIGN(const std::string view, warehouse.connection().tables().QuoteTable(report.name()));
  if (wanted.exists) {
    if (warehouse.fragments().changes.views == sql::CubeSql::Changes::Views::kReplace) {
      return ReplaceView(warehouse, view, wanted.query);
    }
    WL_TRY(warehouse.Define("DROP VIEW " + view));
  }
  return warehouse.Define(fmt::format("CREATE VIEW {} AS {}", view, report.view));
}

}  // namespace

absl::StatusOr<bool> OwnObjectExists(Warehouse& warehouse, const Report& report) {
  WL_ASSIGN(const std::optional<std::string> found, FindOwnObject(warehouse, report));
  return found.has_value();
}

absl::StatusOr<std::vector<DimensionJoin>> JoinDimensions(Warehouse& warehouse, const Build& build,
                                                          const Withheld& withheld) {
  std::vector<DimensionJoin> joins;
  std::map<std::string, int> uses;
  Strings dimensions;
  for (const ByColumn& column : build.by) ++uses[Lower(column.name)];
  for (const Measure& measure : build.measures) ++uses[Lower(measure.name)];
  for (const plan::CubeDimension& dimension : build.dimensions) {
    const bool affected = dimension.name == withheld.dimension;
    if (affected && withheld.columns.empty()) continue;
    WL_ASSIGN(const std::optional<database::Table> table, warehouse.Describe(dimension.name));
    if (!table) continue;
    const std::string alias = fmt::format("windlass_d{}", joins.size() + 1);
    Strings key;
    Strings matches;
    for (size_t i = 0; i < dimension.key.size(); ++i) {
      const database::Column* column = table->Find(dimension.key[i]);
      if (column == nullptr || (affected && Contains(withheld.columns, column->name))) break;
      key.push_back(column->name);
      matches.push_back(fmt::format("{}.{} = windlass_cube.{}", alias,
                                    warehouse.Quote(column->name),
                                    warehouse.Quote(dimension.columns[i])));
    }
    if (key.size() < dimension.key.size() || !HasUniqueKey(*table, key)) continue;
    DimensionJoin& join = joins.emplace_back(DimensionJoin{
        fmt::format(" LEFT JOIN {} AS {} ON {}", table->sql, alias, Join(matches, " AND ")),
        dimension.columns});
    dimensions.push_back(Lower(dimension.name));
    for (const database::Column& column : table->columns) {
      if (Contains(key, column.name) || (affected && Contains(withheld.columns, column.name))) {
        continue;
      }
      join.attributes.push_back({column.name, alias + "." + warehouse.Quote(column.name)});
      ++uses[Lower(column.name)];
    }
  }
  for (size_t i = 0; i < joins.size(); ++i) {
    for (DimensionJoin::Attribute& attribute : joins[i].attributes) {
      if (uses[Lower(attribute.name)] == 1) continue;
      do {
        attribute.name = dimensions[i] + "_" + attribute.name;
      } while (uses[Lower(attribute.name)] > 0);
      uses[Lower(attribute.name)] = 2;
    }
  }
  return joins;
}

absl::Status Publish(Warehouse& warehouse, Report& report, const Withheld& withheld) {
  WL_ASSIGN(const WantedView wanted, CompareView(warehouse, report, withheld));
  return MakeView(warehouse, report, wanted);
}

absl::Status PublishChecked(Warehouse& warehouse, Report& report) {
  WL_ASSIGN(const WantedView wanted, CompareView(warehouse, report, {}));
  if (!wanted.current) WL_TRY(CheckBeforeSwitch(warehouse, wanted.query.Sql(warehouse)));
  return MakeView(warehouse, report, wanted);
}

absl::StatusOr<bool> IsPublished(Warehouse& warehouse, const Report& report) {
  WL_ASSIGN(const WantedView wanted, CompareView(warehouse, report, {}));
  return wanted.current;
}

absl::Status PublishCubesOf(Warehouse& warehouse, const std::string& dimension,
                            const Withheld& withheld) {
  WL_ASSIGN(const std::vector<Report> reports, AllReports(warehouse));
  for (const Report& seen : reports) {
    if (seen.plan != warehouse.plan().name || !seen.live ||
        std::ranges::count(seen.live->dimensions, dimension, &plan::CubeDimension::name) == 0) {
      continue;
    }
    WL_ASSIGN(Report report, OpenReport(warehouse, seen.step));
    // If someone has dropped its table, the cube's own step is building it afresh.
    WL_ASSIGN(const bool intact, warehouse.Exists(report.live->table));
    if (!intact) continue;
    WL_TRY(Publish(warehouse, report, withheld));
    WL_TRY(SaveReport(warehouse, report));
  }
  return absl::OkStatus();
}

}  // namespace windlass::cubes
