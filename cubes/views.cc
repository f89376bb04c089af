#include "cubes/views.h"

#include <algorithm>
#include <map>

#include "cubes/aggregate.h"
#include "cubes/source.h"

namespace windlass::cubes {
namespace {

// PostgreSQL's codes.
constexpr std::string_view kOthersDependOnIt = "2BP01";
constexpr std::string_view kColumnsDiffer = "42P16";

struct ViewColumn {
  std::string name;
  std::string value;
};

struct ViewQuery {
  std::vector<ViewColumn> columns;
  std::string from;

  std::string Sql() const {
    Strings list;
    for (const ViewColumn& column : columns)
      list.push_back(column.value + " AS " + Quote(column.name));
    return fmt::format("SELECT {} FROM {}", Join(list), from);
  }
};

// Groups first, so that each group meets its dimensions once.
ViewQuery QueryOfView(const Report& report, const std::vector<DimensionJoin>& joins) {
  const Build& build = *report.live;
  const std::string tag = report.Tag();
  ViewQuery groups{.from =
                       fmt::format("{} AS {}{}", build.table, tag, GroupBy(Grouping(build.by)))};
  ViewQuery view;
  const auto add = [&](const std::string& name, const std::string& value) {
    groups.columns.push_back({name, value});
    view.columns.push_back({name, "windlass_cube." + Quote(name)});
  };
  for (const ByColumn& column : build.by) add(column.name, Quote(column.name) + column.collate);
  for (const DimensionJoin& join : joins) {
    for (const auto& [name, value] : join.attributes) view.columns.push_back({name, value});
  }
  for (const Measure& measure : build.measures) {
    add(measure.name, Answer(measure, tag, !build.by.empty()));
  }
  view.from = fmt::format("({}) AS windlass_cube", groups.Sql());
  for (const DimensionJoin& join : joins) view.from += join.sql;
  return view;
}

// The statements that give a view, made anew, the owner's grants that it has now.
absl::StatusOr<Strings> GrantsOf(Session& session, const std::string& view) {
  WL_ASSIGN(const std::vector<Strings> rows,
            session.Select(
                "SELECT format('GRANT %s%s ON %s TO %s%s', a.privilege_type, o.columns, "
                "to_regclass(:view), CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE "
                "a.grantee::regrole::text END, "
                "CASE WHEN a.is_grantable THEN ' WITH GRANT OPTION' END) FROM ("
                "SELECT relacl AS acl, '' AS columns FROM pg_class WHERE oid = to_regclass(:view) "
                "UNION ALL SELECT attacl, format(' (%I)', attname) FROM pg_attribute "
                "WHERE attrelid = to_regclass(:view)) o, aclexplode(o.acl) a",
                {{"view", view}}));
  Strings grants;
  for (const Strings& row : rows) grants.push_back(row[0]);
  return grants;
}

absl::Status ReplacePostgresView(Session& session, const std::string& view, ViewQuery query) {
  const auto replace = [&] {
    return session.Alter({fmt::format("CREATE OR REPLACE VIEW {} AS {}", view, query.Sql())});
  };
  absl::Status status = replace();
  if (DetailOf(status, Detail::kCode) != kColumnsDiffer) return status;

  WL_ASSIGN(const Strings grants, GrantsOf(session, view));
  status =
      session.Alter({"DROP VIEW " + view, fmt::format("CREATE VIEW {} AS {}", view, query.Sql())});
  if (status.ok()) {
    for (const std::string& grant : grants) {
      // A grant on a column goes with the column.
      status = session.Alter({grant});
      if (DetailOf(status, Detail::kCode) != "42703") WL_TRY(status);
    }
    return absl::OkStatus();
  }
  if (DetailOf(status, Detail::kCode) != kOthersDependOnIt) return status;

  // Under other views, it can only gain columns, at its end.
  WL_ASSIGN(const std::vector<database::Column> old, session.ColumnsOf(view));
  std::ranges::stable_sort(query.columns, {}, [&old](const ViewColumn& column) {
    return std::ranges::find(old, column.name, &database::Column::name) - old.begin();
  });
  if (absl::Status again = replace(); DetailOf(again, Detail::kCode) != kColumnsDiffer)
    return again;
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

}  // namespace

absl::StatusOr<bool> OwnObjectExists(Session& session, const Report& report) {
  // A view has the tag in its query, and a table in the name of an index. SQLite cannot describe
  // a view whose tables have changed under it.
  const char* const sql =
      session.postgres()
          ? "SELECT relname::text, CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END, "
            "(pg_get_viewdef(oid) ~ (' ' || :tag || '[^_]') "
            "OR EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid "
            "WHERE indrelid = c.oid AND i.relname = :tag || '_key'))::integer "
            "FROM pg_class c WHERE oid = to_regclass(:name)"
          : "SELECT name, type, type = 'view' AND instr(sql, ' AS ' || :tag) > 0 "
            "OR EXISTS (SELECT 1 FROM sqlite_schema i WHERE i.tbl_name = s.name AND "
            "i.name = :tag || '_key') FROM sqlite_schema s "
            "WHERE type <> 'trigger' AND name = :name COLLATE NOCASE";
  WL_ASSIGN(const std::string quoted, session.warehouse().tables().QuoteTable(report.name()));
  WL_ASSIGN(
      const std::vector<Strings> found,
      session.Select(sql, {{"name", session.postgres() ? quoted : sql::BareName(report.name())},
                           {"tag", report.Tag()}}));
  if (found.empty()) return false;
  if (found[0][2] == "1") return true;
  const std::string other_kind = report.step.starts_with("cube/") ? "dimension/" : "cube/";
  WL_ASSIGN(const std::optional<Report> other,
            FindReport(session, other_kind + report.name(), false));
  return WithRemedy(
      fmt::format("the warehouse already has a {} `{}`, which was not made for `{}` of this plan, "
                  "and windlass will not replace it",
                  found[0][1], found[0][0], report.step),
      other ? fmt::format("run `windlass forget {} --yes`, or choose another `name`", other->step)
            : "choose another `name`, or drop or rename what is there; then run `windlass run`");
}

absl::StatusOr<std::vector<DimensionJoin>> JoinDimensions(Session& session, const Build& build,
                                                          const Withheld& withheld) {
  std::vector<DimensionJoin> joins;
  std::map<std::string, int> uses;
  Strings dimensions;
  for (const ByColumn& column : build.by) ++uses[Lower(column.name)];
  for (const Measure& measure : build.measures) ++uses[Lower(measure.name)];
  for (const plan::CubeDimension& dimension : build.dimensions) {
    const bool affected = dimension.name == withheld.dimension;
    if (affected && withheld.columns.empty()) continue;
    WL_ASSIGN(const std::optional<database::Table> table, session.Describe(dimension.name));
    if (!table) continue;
    const std::string alias = fmt::format("windlass_d{}", joins.size() + 1);
    Strings key;
    Strings matches;
    for (size_t i = 0; i < dimension.key.size(); ++i) {
      const database::Column* column = table->Find(dimension.key[i]);
      if (column == nullptr || (affected && Contains(withheld.columns, column->name))) break;
      key.push_back(column->name);
      matches.push_back(fmt::format("{}.{} = windlass_cube.{}", alias, Quote(column->name),
                                    Quote(dimension.columns[i])));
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
      join.attributes.push_back({column.name, alias + "." + Quote(column.name)});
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

absl::Status Publish(Session& session, Report& report, const Withheld& withheld) {
  WL_ASSIGN(const bool exists, OwnObjectExists(session, report));
  WL_ASSIGN(const std::vector<DimensionJoin> joins,
            JoinDimensions(session, *report.live, withheld));
  const ViewQuery query = QueryOfView(report, joins);
  if (exists && query.Sql() == report.view) return absl::OkStatus();
  report.view = query.Sql();
  WL_ASSIGN(const std::string view, session.warehouse().tables().QuoteTable(report.name()));
  if (exists && session.postgres()) return ReplacePostgresView(session, view, query);
  if (exists) WL_TRY(session.Do("DROP VIEW " + view));
  return session.Do(fmt::format("CREATE VIEW {} AS {}", view, report.view));
}

absl::Status PublishCubesOf(Session& session, const std::string& dimension,
                            const Withheld& withheld) {
  WL_ASSIGN(const std::vector<Report> reports, AllReports(session));
  for (const Report& seen : reports) {
    if (seen.plan != session.plan().name || !seen.live ||
        std::ranges::count(seen.live->dimensions, dimension, &plan::CubeDimension::name) == 0) {
      continue;
    }
    WL_ASSIGN(Report report, OpenReport(session, seen.step));
    // If someone has dropped its table, the cube's own step is building it afresh.
    WL_ASSIGN(const bool intact, session.Exists(report.live->table));
    if (!intact) continue;
    WL_TRY(Publish(session, report, withheld));
    WL_TRY(SaveReport(session, report));
  }
  return absl::OkStatus();
}

absl::Status DropRetired(Session& session, Report& report) {
  if (report.retired.empty()) return absl::OkStatus();
  // A virtual cube reads its members' old tables until its own step has run.
  WL_ASSIGN(const std::vector<Report> reports, AllReports(session));
  Strings needed;
  for (const Report& other : reports) {
    if (!other.live || other.live->members.empty() || other.step == report.step) continue;
    std::ranges::copy(sql::WordsOf(session.dialect(), other.view), std::back_inserter(needed));
  }
  Strings kept;
  for (const std::string& table : report.retired) {
    if (!Contains(needed, table)) {
      absl::Status status = session.Alter({"DROP TABLE IF EXISTS " + table}, 0);
      if (status.ok()) continue;
      const std::string code = DetailOf(status, Detail::kCode);
      if (code != kOthersDependOnIt && code != "55P03") return status;
    }
    kept.push_back(table);
  }
  report.retired = std::move(kept);
  return absl::OkStatus();
}

}  // namespace windlass::cubes
