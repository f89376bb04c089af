// The loader of a dimension. Its table is changed row by row and never swapped, so readers need no
// lock, and grants, indexes and other people's views stay.
#include <algorithm>

#include "base/sha256.h"
#include "base/words.h"
#include "cubes/loaders.h"
#include "cubes/source.h"
#include "cubes/steps.h"
#include "cubes/views.h"
#include "sql/url.h"

namespace windlass::cubes {
namespace {

class DimensionProcessor {
 public:
  DimensionProcessor(loaders::Attempt& attempt, const plan::Dimension& dimension,
                     const loaders::Sequence& query)
      : attempt_(attempt), dimension_(dimension), query_(query), session_(attempt) {}

  absl::Status Run() {
    WL_ASSIGN(Report report, OpenReport(session_, attempt_.step.id));
    WL_ASSIGN(const bool exists, OwnObjectExists(session_, report));
    WL_ASSIGN(table_, attempt_.warehouse.tables().QuoteTable(report.name()));
    staged_ = report.Tag() + "_new";
    index_ = report.Tag() + "_key";
    WL_TRY(Stage());

    const std::string signature = Signature();
    bool redefined = !exists || !report.live || report.live->signature != signature;
    std::string description = "built with " + Counted(members_, "member");
    if (exists) {
      WL_ASSIGN(const bool same, HasStagedStructure());
      redefined = redefined || !same;
      if (!same) WL_TRY(Restructure());
      if (same) {
        WL_ASSIGN(description, Update(redefined || !dimension_.incremental ||
                                      attempt_.mode != plan::Mode::kIncremental));
      }
    } else {
      WL_TRY(Create());
    }
    WL_TRY(session_.Do("DROP TABLE " + staged_));
    attempt_.note = DescriptionNote(description);
    if (!redefined) return absl::OkStatus();
    report.live = Build{.signature = signature};
    WL_TRY(SaveReport(session_, report));
    return PublishCubesOf(session_, attempt_.step.name);
  }

 private:
  std::string Signature() const {
    Strings parts = {query_.sql, Join(key_)};
    for (const std::string& name : sql::ParameterNames(session_.dialect(), query_.sql)) {
      parts.push_back(FormatScalar(attempt_.plan.vars.at(name)));
    }
    for (const database::Column& column : columns_)
      parts.push_back(column.name + " " + column.type);
    return HexSha256(Join(parts, "\n"));
  }

  // Runs the query once, into a table that does not outlive the transaction.
  absl::Status Stage() {
    const std::string head =
        fmt::format("CREATE {}TABLE {} AS ", session_.postgres() ? "UNLOGGED " : "", staged_);
    const auto made = attempt_.warehouse.Execute(head + query_.sql, attempt_.plan.vars);
    if (!made.ok()) {
      const std::int64_t offset =
          ToInteger(DetailOf(made.status(), Detail::kOffset)) - std::ssize(head);
      return loaders::At(
          With(made.status(), Detail::kOffset, std::to_string(std::max<std::int64_t>(offset, 0))),
          query_);
    }
    WL_ASSIGN(const std::string count, session_.Value("SELECT count(*) FROM " + staged_));
    members_ = ToInteger(count);
    WL_TRY(attempt_.Ran({.sql = query_.sql,
                         .place = fmt::format("{}:{}", query_.file, query_.line),
                         .rows_read = members_}));
    database::Table staged;
    WL_ASSIGN(staged.columns, session_.ColumnsOf(staged_));
    columns_ = staged.columns;
    for (const std::string& name : dimension_.key) {
      const database::Column* column = staged.Find(name);
      if (column == nullptr) {
        return loaders::At(
            WithRemedy(fmt::format("`key` names `{}`, but the query's columns are: {}", name,
                                   Each(Names(), "{}", ", ")),
                       "correct the dimension, then run `windlass run`"),
            query_);
      }
      key_.push_back(column->name);
    }
    const std::string key = Each(key_, "{}", ", ");
    WL_TRY(session_.Do(fmt::format("CREATE INDEX {0}_i ON {0} ({1})", staged_, key)));
    WL_ASSIGN(const std::vector<Strings> twice,
              session_.Select(fmt::format(
                  "SELECT {0} FROM {1} GROUP BY {0} HAVING count(*) > 1 LIMIT 1", key, staged_)));
    if (twice.empty()) return absl::OkStatus();
    return loaders::At(
        WithRemedy(fmt::format("the query gives more than one row for the key ({}) = ({}), which "
                               "would count its facts twice",
                               Join(key_), Join(twice[0]).substr(0, 200)),
                   "make the query give one row for each key, then run `windlass run`"),
        query_);
  }

  Strings Names() const {
    Strings names;
    for (const database::Column& column : columns_) names.push_back(column.name);
    return names;
  }

  // `pattern` for each of the names, quoted.
  static std::string Each(const Strings& names, std::string_view pattern,
                          std::string_view between) {
    Strings parts;
    for (const std::string& name : names)
      parts.push_back(fmt::format(fmt::runtime(pattern), Quote(name)));
    return Join(parts, between);
  }

  std::string CreateIndex() const {
    return fmt::format("CREATE UNIQUE INDEX {} ON {} ({})", index_, table_, Each(key_, "{}", ", "));
  }

  absl::Status Create() {
    const std::string sql = fmt::format("CREATE TABLE {} AS SELECT * FROM {}", table_, staged_);
    WL_TRY(session_.Do(sql));
    // SQLite does not count the rows of such a statement.
    WL_TRY(attempt_.Ran({.sql = sql, .rows = members_}));
    return session_.Do(CreateIndex());
  }

  static bool HasColumn(const std::vector<database::Column>& columns, const database::Column& one) {
    return std::ranges::any_of(columns, [&one](const database::Column& other) {
      return other.name == one.name && other.type == one.type;
    });
  }

  absl::StatusOr<bool> HasStagedStructure() {
    WL_ASSIGN(old_columns_, session_.ColumnsOf(table_));
    WL_ASSIGN(const std::vector<Strings> indexed,
              session_.Select(
                  session_.postgres()
                      ? "SELECT attname::text FROM pg_attribute WHERE attrelid = "
                        "(SELECT indexrelid FROM pg_index JOIN pg_class c ON c.oid = indexrelid "
                        "WHERE indrelid = to_regclass(:table) AND relname = :index) ORDER BY attnum"
                      : "SELECT name FROM pragma_index_info(:index) ORDER BY seqno",
                  {{"index", index_}, {"table", table_}}));
    const bool same_key =
        std::ranges::equal(indexed, key_, {}, [](const Strings& row) { return row[0]; });
    return same_key && old_columns_.size() == columns_.size() &&
           std::ranges::all_of(columns_,
                               [this](const auto& c) { return HasColumn(old_columns_, c); });
  }

  absl::Status Restructure() {
    if (!session_.postgres()) {
      WL_TRY(session_.Do("DROP TABLE " + table_));
      return Create();
    }
    Withheld leaving{attempt_.step.name};
    Strings changes;
    for (const database::Column& column : old_columns_) {
      if (HasColumn(columns_, column)) continue;
      leaving.columns.push_back(column.name);
      changes.push_back("DROP COLUMN " + Quote(column.name));
    }
    for (const database::Column& column : columns_) {
      if (HasColumn(old_columns_, column)) continue;
      changes.push_back(fmt::format("ADD COLUMN {} {}", Quote(column.name), column.type));
    }
    if (!leaving.columns.empty()) WL_TRY(PublishCubesOf(session_, attempt_.step.name, leaving));
    WL_ASSIGN(const auto old, session_.Describe(table_));
    Strings statements = {fmt::format("DROP INDEX {}.{}", Quote(old->schema), index_)};
    if (!changes.empty())
      statements.push_back(fmt::format("ALTER TABLE {} {}", table_, Join(changes)));
    statements.push_back("DELETE FROM " + table_);
    statements.push_back(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2}", table_,
                                     Each(Names(), "{}", ", "), staged_));
    statements.push_back(CreateIndex());
    return session_.Alter(statements);
  }

  absl::StatusOr<std::string> Update(bool deletes) {
    const bool postgres = session_.postgres();
    const std::string matches = Each(key_, "d.{0} = s.{0}", " AND ");
    // A member whose key holds a NULL matches no fact, and no row by `=`; it is replaced.
    const std::string keyless = Each(key_, "d.{} IS NULL", " OR ");
    const std::string gone =
        deletes ? fmt::format("NOT EXISTS (SELECT 1 FROM {} AS s WHERE {})", staged_, matches)
                : fmt::format(
                      "({}) AND EXISTS (SELECT 1 FROM {} AS s WHERE {})", keyless, staged_,
                      Each(key_, postgres ? "d.{0} IS NOT DISTINCT FROM s.{0}" : "d.{0} IS s.{0}",
                           " AND "));
    WL_ASSIGN(const std::int64_t deleted,
              session_.Run(fmt::format("DELETE FROM {} AS d WHERE {}", table_, gone)));
    Strings others = Names();
    std::erase_if(others, [this](const std::string& name) { return Contains(key_, name); });
    std::int64_t updated = 0;
    if (!others.empty()) {
      // As text, since not every type has `=`.
      const std::string differs =
          Each(others, postgres ? "d.{0}::text IS DISTINCT FROM s.{0}::text" : "d.{0} IS NOT s.{0}",
               " OR ");
      WL_ASSIGN(updated, session_.Run(fmt::format(
                             "UPDATE {} AS d SET {} FROM {} AS s WHERE {} AND ({})", table_,
                             Each(others, "{0} = s.{0}", ", "), staged_, matches, differs)));
    }
    WL_ASSIGN(const std::int64_t added,
              session_.Run(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} AS s "
                                       "WHERE NOT EXISTS (SELECT 1 FROM {0} AS d WHERE {3})",
                                       table_, Each(Names(), "{}", ", "), staged_, matches)));
    return fmt::format("{} read: {} added, {} updated, {} deleted", Counted(members_, "member"),
                       added, updated, deleted);
  }

  loaders::Attempt& attempt_;
  const plan::Dimension& dimension_;
  const loaders::Sequence& query_;
  Session session_;
  std::string table_;
  std::string staged_;
  std::string index_;
  std::vector<database::Column> columns_;
  std::vector<database::Column> old_columns_;
  Strings key_;
  std::int64_t members_ = 0;
};

class DimensionLoader : public loaders::Loader {
 public:
  DimensionLoader(const plan::Dimension& dimension, loaders::Sequence query)
      : dimension_(dimension), query_(std::move(query)) {}

  absl::Status Run(loaders::Attempt& attempt) const override {
    return DimensionProcessor(attempt, dimension_, query_).Run();
  }

  absl::Status Check(loaders::Attempt& attempt, Strings& warnings) const override {
    Session session(attempt);
    WL_TRY(OwnObjectExists(session, {.plan = attempt.plan.name, .step = attempt.step.id}).status());
    const absl::Status status = attempt.warehouse.Validate(query_.sql, attempt.plan.vars);
    if (!absl::IsNotFound(status)) return status.ok() ? status : loaders::At(status, query_);
    warnings.push_back(fmt::format("{}:{}: `{}`: {}; an earlier step may make it", query_.file,
                                   query_.line, attempt.step.id, MessageOf(status)));
    return absl::OkStatus();
  }

  std::vector<loaders::Sequence> Sequences() const override { return {query_}; }

 private:
  const plan::Dimension& dimension_;
  loaders::Sequence query_;
};

}  // namespace
absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeDimensionLoader(const plan::Plan& plan,
                                                                     const plan::Step& step) {
  const auto& dimension = std::get<plan::Dimension>(step.action);
  WL_TRY(CheckReportSql(plan, step, dimension.query));
  WL_TRY(sql::CheckUrl(plan.warehouse.url));
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  const auto statements = sql::Split(dialect, dimension.query);
  if (!statements.ok() || statements->size() != 1) {
    return BadInput(
        Diagnostic{.headline = fmt::format("the `query` of `{}` must be one SELECT", step.id),
                   .place = fmt::format("{}:{}", plan.file, dimension.query_line),
                   .cause = MessageOf(statements.status())}
            .Text());
  }
  const sql::Statement& query = statements->front();
  return std::make_unique<DimensionLoader>(
      dimension, loaders::Sequence{query.sql, plan.file, dimension.query_line + query.line - 1});
}

}  // namespace windlass::cubes
