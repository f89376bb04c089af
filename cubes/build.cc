#include "cubes/build.h"

#include <algorithm>

#include "base/log.h"
#include "base/sha256.h"
#include "cubes/aggregate.h"
#include "cubes/views.h"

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

absl::StatusOr<KeyForm> FormOfKey(const Session& session, const plan::Cube& cube,
                                  const database::Column& column) {
  using database::Kind;
  if (!session.postgres()) {
    const std::string& format = session.plan().warehouse.time_format;
    if (!cube.time_key) return KeyForm::kInteger;
    if (format == "unix") return KeyForm::kUnix;
    if (format == "unix_ms") return KeyForm::kUnixMs;
    return format == "iso" ? KeyForm::kIsoText : KeyForm::kSqlText;
  }
  const Kind kind = column.kind;
  if (cube.time_key && kind == Kind::kInstant) return KeyForm::kInstant;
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

// SQLite drops a column's collation when it makes a table from a query, and has no way to ask for
// it but to see which strings a UNION takes for equal.
absl::StatusOr<std::string> CollationOf(Session& session, const Build& build,
                                        const std::string& expression) {
  if (session.postgres()) return "";
  WL_ASSIGN(const std::string distinct,
            session.Value(fmt::format("SELECT count(*) FROM (SELECT {}\nFROM {} WHERE 0 UNION "
                                      "VALUES ('a'), ('A'), ('b'), ('B'), ('c'), ('c '))",
                                      expression, build.fact),
                          session.plan().vars));
  return distinct == "4" ? " COLLATE NOCASE" : distinct == "5" ? " COLLATE RTRIM" : "";
}

std::string KeyNumber(const Session& session, const database::Column& column) {
  using database::Kind;
  const std::string key = Quote(column.name);
  const Kind kind = column.kind;
  const bool time = kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kInstant;
  if (session.postgres()) {
    if (time) return fmt::format("date_part('epoch', {})::bigint", key);
    return kind == Kind::kInteger ? key : kind == Kind::kDecimal ? "floor(" + key + ")" : "";
  }
  // Cut to 31 bits, so that the sum cannot overflow.
  return (time || kind == Kind::kText ? fmt::format("coalesce(unixepoch({0}), {0})", key) : key) +
         " & 2147483647";
}

// The name of a dimension or cube of the plan that the fact reads, if any.
std::string ReportBeneath(const plan::Plan& plan, const Source& source) {
  for (const plan::Step& step : plan.steps) {
    if (step.phase >= plan::Phase::kDimension && Contains(source.reads, sql::BareName(step.name))) {
      return step.name;
    }
  }
  return "";
}

absl::Status ResolveKeys(Session& session, const plan::Cube& cube, const Source& source,
                         Build& build) {
  // Keys are fixed before those are processed, so they cannot be trusted.
  if (const std::string beneath = ReportBeneath(session.plan(), source); !beneath.empty()) {
    build.unmergeable = fmt::format("it reads `{}`, which is itself prepared", beneath);
    return absl::OkStatus();
  }
  if (!cube.processing_key.empty()) {
    WL_ASSIGN(const auto* column, FactColumn(source.table, cube.processing_key, "processing_key"));
    build.processing_key = Quote(column->name);
    build.key_number = KeyNumber(session, *column);
    build.null_processing_keys = column->nullable;
  }
  if (!cube.partition_key.empty()) {
    WL_ASSIGN(const auto* column, FactColumn(source.table, cube.partition_key, "partition_key"));
    build.partition_key = Quote(column->name);
    build.null_partition_keys = column->nullable;
    WL_ASSIGN(build.form, FormOfKey(session, cube, *column));
  }
  if (!cube.incremental) {
    build.unmergeable = "`incremental` is false";
  } else if (cube.processing_key.empty()) {
    build.unmergeable = "it has no `processing_key`";
  } else if (cube.recount && !source.unsteady.empty()) {
    build.unmergeable = fmt::format(
        "its facts come through {}, so new rows may change old facts (`recount = false` says that "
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

std::string SignatureOf(Session& session, const plan::Cube& cube, const Source& source,
                        const Build& build) {
  Strings used = sql::WordsOf(session.dialect(), Join(ArgumentsOf(cube), "\n"));
  for (const std::string& name : cube.by) used.push_back(Lower(name));
  used.insert(used.end(), {Lower(cube.processing_key), Lower(cube.partition_key)});
  Strings parts = {build.definition,
                   source.structure,
                   build.processing_key,
                   build.partition_key,
                   std::to_string(static_cast<int>(build.form)),
                   session.plan().warehouse.timezone};
  for (const database::Column& column : source.table.columns) {
    if (Contains(used, Lower(column.name))) parts.push_back(column.name + " " + column.type);
  }
  return HexSha256(Join(parts, "\n"));
}

absl::Status CreateMainTable(Session& session, const plan::Cube& cube, const Build& build) {
  session.Set("part", "0");
  session.Set("batch", "0");
  return session.Do(fmt::format("CREATE TABLE {} AS {} LIMIT 0", build.table,
                                SelectFromFacts(build, cube, "1 = 0")),
                    session.plan().vars);
}

// Whether the next build's rows fit the live table, and mean the same there.
absl::StatusOr<bool> FitsLiveTable(Session& session, const Report& report) {
  if (!report.live || !report.live->members.empty() ||
      report.live->measures != report.next->measures) {
    return false;
  }
  WL_ASSIGN(const std::optional<database::Table> live, session.Describe(report.live->table));
  WL_ASSIGN(const std::vector<database::Column> next, session.ColumnsOf(report.next->table));
  return live && std::ranges::equal(live->columns, next, [](const auto& a, const auto& b) {
           return a.name == b.name && a.type == b.type;
         });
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

absl::StatusOr<std::optional<Source>> InspectFact(Session& session, const plan::Cube& cube) {
  return InspectSource(session, cube.fact, ArgumentsOf(cube));
}

absl::StatusOr<Build> ResolveCube(Session& session, const plan::Cube& cube, const Source& source) {
  Build build{.definition = DigestOf(session.plan(), cube),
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
    // As PostgreSQL would name it, so that it can be read without quotes.
    const bool folds = session.postgres() && sql::WordsOf(session.dialect(), measure.name) ==
                                                 Strings{Lower(measure.name)};
    build.measures.push_back({folds ? Lower(measure.name) : measure.name, measure.kind,
                              fmt::format("windlass_m{}", build.measures.size() + 1),
                              session.postgres() ? "unknown" : ""});
  }
  WL_TRY(ResolveKeys(session, cube, source, build));
  build.signature = SignatureOf(session, cube, source, build);
  return build;
}

void Retire(const std::optional<Build>& build, Report& report) {
  if (build) std::ranges::copy(build->Tables(), std::back_inserter(report.retired));
}

absl::Status IndexByPartition(Session& session, const std::string& table) {
  return session.Do(
      fmt::format("CREATE INDEX {0}_i ON {0} (windlass_part, windlass_batch)", table));
}

absl::Status StartBuild(Session& session, const plan::Cube& cube, Build build, Report& report) {
  Retire(report.next, report);
  WL_TRY(session.Do(fmt::format("DELETE FROM windlass_partitions WHERE {}", kOfReport),
                    KeyOfReport(report)));
  for (bool taken = true; taken;) {
    build.table = fmt::format("{}_{}", report.Tag(), ++report.builds);
    WL_ASSIGN(taken, session.Exists(build.table));
  }
  for (ByColumn& column : build.by) {
    WL_ASSIGN(column.collate, CollationOf(session, build, Quote(column.name)));
  }
  WL_TRY(CreateMainTable(session, cube, build));
  WL_ASSIGN(const std::vector<database::Column> columns, session.ColumnsOf(build.table));
  bool widened = false;
  for (size_t i = 0; i < build.measures.size(); ++i) {
    Measure& measure = build.measures[i];
    if (session.postgres()) {
      measure.type = std::ranges::find(columns, measure.column, &database::Column::name)->type;
      widened = widened || measure.type == "real";
    } else if (measure.kind == plan::Measure::Kind::kMin ||
               measure.kind == plan::Measure::Kind::kMax) {
      WL_ASSIGN(measure.collate, CollationOf(session, build, cube.measures[i].argument));
    }
  }
  if (widened) {
    WL_TRY(session.Do("DROP TABLE " + build.table));
    WL_TRY(CreateMainTable(session, cube, build));
  }
  WL_TRY(IndexByPartition(session, build.table));
  report.next = std::move(build);
  return absl::OkStatus();
}

absl::Status FinishBuild(Session& session, const plan::Cube& cube, Report& report) {
  if (cube.optimization.value_or(0) > 0) WL_TRY(AddRollUps(session, *cube.optimization, report));
  WL_ASSIGN(const bool fits, FitsLiveTable(session, report));
  if (fits) {
    // Moving rows takes no lock from readers and keeps their snapshots whole; changing a view
    // does neither.
    WL_TRY(session.Run("DELETE FROM " + report.live->table).status());
    WL_TRY(session
               .Run(fmt::format("INSERT INTO {} SELECT * FROM {}", report.live->table,
                                report.next->table))
               .status());
    std::swap(report.live->table, report.next->table);
  }
  Retire(report.live, report);
  report.live = std::exchange(report.next, std::nullopt);
  if (session.postgres()) WL_TRY(session.Do("ANALYZE " + Join(report.live->Tables())));
  WL_TRY(Publish(session, report));
  if (!report.live->design.empty()) log::Info("{}: {}", report.step, report.live->design);
  return DropRetired(session, report);
}

}  // namespace windlass::cubes
