#include "cubes/build.h"

#include <algorithm>

#include "base/log.h"
#include "base/sha256.h"
#include "cubes/aggregate.h"
#include "cubes/retired.h"
#include "cubes/views.h"
#include "sql/url.h"

namespace windlass::cubes {
namespace {

absl::StatusOr<const database::Column*> FactColumn(const database::Table& fact,
                                                   const std::string& name, std::string_view key) {
  if (const database::Column* column = fact.Find(name)) return column;
  Strings names;
  for (const database::Column& column : fact.columns) names.push_back(column.name);
  return WithRemedy(fmt::format("`{}` names `{}`, but the columns of `{}` are: {}", key, name,
                                fact.name, Join(names)),
                    "correct the cube, then run `windlass run`");
}

absl::StatusOr<KeyForm> FormOfKey(const Warehouse& warehouse, const plan::Cube& cube,
                                  const database::Column& column) {
  using database::Kind;
  if (warehouse.dialect().abilities().loose_types) {
    const std::string& format = warehouse.plan().warehouse.time_format;
    if (!cube.time_key) return KeyForm::kInteger;
    if (format == "unix") return KeyForm::kUnix;
    if (format == "unix_ms") return KeyForm::kUnixMs;
    return format == "iso" ? KeyForm::kIsoText : KeyForm::kSqlText;
  }
  const Kind kind = column.kind;
  if (cube.time_key && kind == Kind::kInstant) {
    return warehouse.fragments().keys.instant.empty() ? KeyForm::kTimestamp : KeyForm::kInstant;
  }
  if (cube.time_key && (kind == Kind::kTimestamp || kind == Kind::kDate))
    return KeyForm::kTimestamp;
  if (!cube.time_key && (kind == Kind::kInteger || kind == Kind::kDecimal))
    return KeyForm::kInteger;
  return WithRemedy(
      fmt::format(
          "the partition key `{}` is of type {}, but the cube's partitions are ranges of {}",
          column.name, column.type, cube.time_key ? "time" : "integers"),
      "give an integer key `partition_size = 100000`, and a time key `partition_size = \"30d\"`");
}

// The COLLATE clause that a stored copy of `expression` needs, if any.
absl::StatusOr<std::string> CollationOf(Warehouse& warehouse, const Build& build,
                                        const std::string& expression) {
  const sql::Fragment& query = warehouse.fragments().measures.collation;
  if (query.empty()) return "";
  return warehouse.Value(query(expression, build.fact), warehouse.plan().vars);
}

// Build::key_number for this processing key.
absl::StatusOr<std::string> KeyNumber(const Warehouse& warehouse, const database::Column& column) {
  using database::Kind;
  const sql::CubeSql::Keys& keys = warehouse.fragments().keys;
  const std::string key = warehouse.Quote(column.name);
  switch (column.kind) {
    case Kind::kInteger:
      return keys.integer_number(key);
    case Kind::kDecimal:
      return keys.decimal_number(key);
    case Kind::kDate:
    case Kind::kTimestamp:
    case Kind::kInstant:
      return keys.time_number(key);
    case Kind::kText:
      return keys.text_number(key);
    default:
      if (keys.literal_of_any_type) return keys.other_number(key);
  }
  return WithRemedy(
      fmt::format("the processing key `{}` is of type {}, but on {} it must be an integer, a "
                  "decimal, a date, a time with a date, or text",
                  column.name, column.type, warehouse.dialect().name()),
      "name another `processing_key`, or remove it so that every load refreshes the cube");
}

// The name of a dimension or cube, of any plan, that the fact reads; else empty.
absl::StatusOr<std::string> ReportBeneath(Warehouse& warehouse, const Source& source) {
  for (const plan::Step& step : warehouse.plan().steps) {
    if (step.phase >= plan::Phase::kDimension && Contains(source.reads, sql::BareName(step.name))) {
      return step.name;
    }
  }
  WL_ASSIGN(const std::vector<Report> reports, AllReports(warehouse));
  for (const Report& report : reports) {
    if (Contains(source.reads, sql::BareName(report.name()))) return report.name();
  }
  return "";
}

absl::Status ResolveKeys(Warehouse& warehouse, const plan::Cube& cube, const Source& source,
                         Build& build) {
  // The highest key is fixed before a dimension or cube beneath is processed, so keys are no use.
  WL_ASSIGN(const std::string beneath, ReportBeneath(warehouse, source));
  if (!beneath.empty()) {
    build.unmergeable = fmt::format("it reads `{}`, which is itself prepared", beneath);
    return absl::OkStatus();
  }
  if (!cube.processing_key.empty()) {
    WL_ASSIGN(const auto* column, FactColumn(source.table, cube.processing_key, "processing_key"));
    build.processing_key = warehouse.Quote(column->name);
    WL_ASSIGN(build.key_number, KeyNumber(warehouse, *column));
    build.null_processing_keys = column->nullable;
  }
  if (!cube.partition_key.empty()) {
    WL_ASSIGN(const auto* column, FactColumn(source.table, cube.partition_key, "partition_key"));
    build.partition_key = warehouse.Quote(column->name);
    build.null_partition_keys = column->nullable;
    WL_ASSIGN(build.form, FormOfKey(warehouse, cube, *column));
  }
  if (!cube.incremental) {
    build.unmergeable = "`incremental` is false";
  } else if (cube.processing_key.empty()) {
    build.unmergeable = "it has no `processing_key`";
  } else if (cube.recount && !source.unsteady.empty()) {
    build.unmergeable = fmt::format(
        "its facts come through {}, so old facts may change unseen (`recount = false` says that "
        "they do not)",
        source.unsteady);
  }
  return absl::OkStatus();
}

Strings ArgumentsOf(const plan::Cube& cube) {
  Strings arguments;
  for (const plan::Measure& measure : cube.measures) arguments.push_back(measure.argument);
  return arguments;
}

std::string SignatureOf(Warehouse& warehouse, const plan::Cube& cube, const Source& source,
                        const Build& build) {
  Strings used = sql::WordsOf(warehouse.dialect(), Join(ArgumentsOf(cube), "\n"));
  for (const std::string& name : cube.by) used.push_back(Lower(name));
  used.insert(used.end(), {Lower(cube.processing_key), Lower(cube.partition_key)});
  Strings parts = {build.definition,
                   source.structure,
                   build.processing_key,
                   build.partition_key,
                   std::to_string(static_cast<int>(build.form)),
                   warehouse.plan().warehouse.timezone};
  for (const database::Column& column : source.table.columns) {
    if (Contains(used, Lower(column.name))) parts.push_back(column.name + " " + column.type);
  }
  return HexSha256(Join(parts, "\n"));
}

absl::Status CreateMainTable(Warehouse& warehouse, const plan::Cube& cube, const Build& build) {
  warehouse.Set("part", "0");
  warehouse.Set("batch", "0");
  return CreateEmpty(warehouse, build.table, SelectFromFacts(warehouse, build, cube, "1 = 0"));
}

// Whether the next build's rows fit the live table, and mean the same there.
absl::StatusOr<bool> FitsLiveTable(Warehouse& warehouse, const Report& report) {
  if (!report.live || !report.live->members.empty() ||
      report.live->measures != report.next->measures) {
    return false;
  }
  WL_ASSIGN(const std::optional<database::Table> live, warehouse.Describe(report.live->table));
  WL_ASSIGN(const std::vector<database::Column> next, warehouse.ColumnsOf(report.next->table));
  const auto same = [](const auto& a, const auto& b) {
    return a.name == b.name && a.type == b.type;
  };
  if (!live || !std::ranges::equal(live->columns, next, same)) return false;
  if (!warehouse.ddl_commits()) return true;
  // A changed view would show the live table before its new rows commit.
  Report moved = report;
  moved.live = report.next;
  moved.live->table = report.live->table;
  return IsPublished(warehouse, moved);
}

}  // namespace

std::string DigestOf(const plan::Plan& plan, const plan::Cube& cube) {
  Strings parts = {
      cube.fact, Join(cube.by), cube.processing_key, cube.partition_key,
      fmt::format("{} {} {}", cube.time_key, cube.auto_partition, cube.optimization.value_or(0))};
  for (const plan::CubeDimension& dimension : cube.dimensions) {
    parts.insert(parts.end(), {dimension.name, Join(dimension.columns), Join(dimension.key)});
  }
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  for (const plan::Measure& measure : cube.measures) {
    parts.push_back(
        fmt::format("{} {} {}", measure.name, static_cast<int>(measure.kind), measure.argument));
    for (const std::string& name : sql::ParameterNames(dialect, measure.argument)) {
      if (plan.vars.contains(name)) parts.push_back(FormatScalar(plan.vars.at(name)));
    }
  }
  for (const plan::KeyRange& range : cube.partitions) {
    parts.insert(parts.end(), {FormatScalar(range.from), FormatScalar(range.to)});
  }
  return HexSha256(Join(parts, "\n"));
}

absl::StatusOr<std::optional<Source>> InspectFact(Warehouse& warehouse, const plan::Cube& cube) {
  return InspectSource(warehouse, cube.fact, ArgumentsOf(cube));
}

absl::StatusOr<Build> ResolveCube(Warehouse& warehouse, const plan::Cube& cube,
                                  const Source& source) {
  Build build{.definition = DigestOf(warehouse.plan(), cube),
              .dimensions = cube.dimensions,
              .fact = source.table.sql,
              .reads = source.reads,
              .plain = source.plain,
              .identity = source.identity};
  for (const std::string& name : cube.by) {
    WL_ASSIGN(const auto* column, FactColumn(source.table, name, "by"));
    build.by.push_back({column->name});
  }
  for (plan::CubeDimension& dimension : build.dimensions) {
    for (std::string& name : dimension.columns) {
      WL_ASSIGN(const auto* column, FactColumn(source.table, name, "dimensions"));
      name = column->name;
    }
  }
  for (const plan::Measure& measure : cube.measures) {
    // Named as the database would name it, so that it can be read without quotes.
    const bool folds =
        warehouse.fragments().expressions.folds_names &&
        sql::WordsOf(warehouse.dialect(), measure.name) == Strings{Lower(measure.name)};
    build.measures.push_back({folds ? Lower(measure.name) : measure.name, measure.kind,
                              fmt::format("windlass_m{}", build.measures.size() + 1)});
  }
  WL_TRY(ResolveKeys(warehouse, cube, source, build));
  build.signature = SignatureOf(warehouse, cube, source, build);
  return build;
}

absl::Status CreateEmpty(Warehouse& warehouse, const std::string& table, const std::string& query) {
  return warehouse.Define(warehouse.fragments().statements.create_table_as(table) + query +
                          " LIMIT 0");
}

absl::Status Analyze(Warehouse& warehouse, const Build& build) {
  const sql::Fragment& analyze = warehouse.fragments().statements.analyze;
  const Strings tables = analyze.empty() ? Strings() : build.Tables();
  for (size_t table = 0; table < tables.size(); ++table) {
    Strings columns = {"windlass_part", "windlass_batch"};
    for (const ByColumn& by : ColumnsOfTable(build, table)) {
      columns.push_back(warehouse.Quote(by.name));
    }
    WL_TRY(warehouse.Do(analyze(tables[table], Join(columns))));
  }
  return absl::OkStatus();
}

absl::Status IndexByPartition(Warehouse& warehouse, const std::string& table) {
  const sql::Fragment& index = warehouse.fragments().statements.create_index;
  if (index.empty()) return absl::OkStatus();
  return warehouse.Define(index(table + "_i", table, "windlass_part, windlass_batch"));
}

absl::Status StartBuild(Warehouse& warehouse, const plan::Cube& cube, Build build, Report& report) {
  Retire(report.next, report);
  WL_TRY(warehouse.Do(fmt::format("DELETE FROM windlass_partitions WHERE {}", kOfReport),
                      KeyOfReport(report)));
  for (bool taken = true; taken;) {
    build.table = fmt::format("{}_{}", report.Tag(), ++report.builds);
    WL_ASSIGN(taken, warehouse.Exists(build.table));
  }
  for (ByColumn& column : build.by) {
    WL_ASSIGN(column.collate, CollationOf(warehouse, build, warehouse.Quote(column.name)));
  }
  WL_TRY(CreateMainTable(warehouse, cube, build));
  WL_ASSIGN(const std::vector<database::Column> columns, warehouse.ColumnsOf(build.table));
  const sql::CubeSql::Measures& measures = warehouse.fragments().measures;
  bool widened = false;
  for (size_t i = 0; i < build.measures.size(); ++i) {
    Measure& measure = build.measures[i];
    if (measures.cast_to_own_type) {
      measure.type = std::ranges::find(columns, measure.column, &database::Column::name)->type;
      widened = widened || StoredType(warehouse, measure) != measure.type;
    } else if (measure.kind == plan::Measure::Kind::kCount) {
      measure.type = measures.count_type();
    }
    if (measure.kind == plan::Measure::Kind::kMin || measure.kind == plan::Measure::Kind::kMax) {
      WL_ASSIGN(measure.collate, CollationOf(warehouse, build, cube.measures[i].argument));
    }
  }
  if (widened) {
    WL_TRY(warehouse.Define("DROP TABLE " + build.table));
    WL_TRY(CreateMainTable(warehouse, cube, build));
  }
  WL_TRY(IndexByPartition(warehouse, build.table));
  report.next = std::move(build);
  return absl::OkStatus();
}

absl::Status FinishBuild(Warehouse& warehouse, const plan::Cube& cube, Report& report) {
  if (cube.optimization.value_or(0) > 0) WL_TRY(AddRollUps(warehouse, *cube.optimization, report));
  WL_ASSIGN(const bool fits, FitsLiveTable(warehouse, report));
  if (fits) {
    // Moving the rows blocks no reader and keeps old snapshots right. Changing the view would not.
    WL_TRY(warehouse.Run("DELETE FROM " + report.live->table).status());
    WL_TRY(warehouse
               .Run(fmt::format("INSERT INTO {} SELECT * FROM {}", report.live->table,
                                report.next->table))
               .status());
    std::swap(report.live->table, report.next->table);
  }
  Retire(report.live, report);
  report.live = std::exchange(report.next, std::nullopt);
  WL_TRY(Analyze(warehouse, *report.live));
  // Only a partition runs the cube's checks.
  WL_TRY(warehouse.attempt()->part > 0 ? PublishChecked(warehouse, report)
                                       : Publish(warehouse, report));
  if (!report.live->design.empty()) log::Info("{}: {}", report.step, report.live->design);
  return DropRetiredWithCommit(warehouse, report);
}

}  // namespace windlass::cubes
