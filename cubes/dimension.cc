// The loader of a dimension. While its columns stay the same, its table is changed row by row, so
// readers need no lock, and grants, indexes and other people's views stay.
#include <algorithm>

#include "base/sha256.h"
#include "base/words.h"
#include "cubes/early_checks.h"
#include "cubes/loaders.h"
#include "cubes/retired.h"
#include "cubes/steps.h"
#include "cubes/views.h"
#include "sql/url.h"

namespace windlass::cubes {
namespace {

class DimensionProcessor {
 public:
  DimensionProcessor(loaders::Attempt& attempt, const plan::Dimension& dimension,
                     const loaders::Sequence& query)
      : attempt_(attempt), dimension_(dimension), query_(query), warehouse_(attempt) {}

  absl::Status Run() {
    WL_ASSIGN(const Report report, OpenReport(warehouse_, attempt_.step.id));
    WL_ASSIGN(ddl_, warehouse_.ForDdl());
    return CleanUpAfter(Process(report), warehouse_, report);
  }

 private:
  using Reshaping = sql::CubeSql::Changes::Tables;

  const sql::CubeSql& fragments() const { return warehouse_.fragments(); }

  absl::Status Process(Report report) {
    WL_ASSIGN(const bool exists, OwnObjectExists(warehouse_, report));
    WL_ASSIGN(table_, attempt_.warehouse.tables().QuoteTable(report.name()));
    staged_ = report.Tag() + "_new";
    old_ = report.Tag() + "_old";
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
    if (warehouse_.ddl_commits()) {
      DropAfterCommit(warehouse_, report, {staged_, old_});
    } else {
      WL_TRY(warehouse_.Do("DROP TABLE " + staged_));
    }
    attempt_.note = DescriptionNote(description);
    // Where DDL commits, an attempt that failed may have changed the table or the cubes' views.
    if (!redefined && !warehouse_.ddl_commits()) return absl::OkStatus();
    report.live = Build{.signature = signature};
    WL_TRY(SaveReport(warehouse_, report));
    return PublishCubesOf(warehouse_, attempt_.step.name);
  }

  std::string Signature() const {
    Strings parts = {query_.sql, Join(key_)};
    for (const std::string& name : sql::ParameterNames(warehouse_.dialect(), query_.sql)) {
      parts.push_back(FormatScalar(attempt_.plan.vars.at(name)));
    }
    for (const database::Column& column : columns_)
      parts.push_back(column.name + " " + column.type);
    return HexSha256(Join(parts, "\n"));
  }

  // Runs the query once, into a table that lasts only for the step.
  absl::Status Stage() {
    if (warehouse_.ddl_commits())
      WL_TRY(warehouse_.Alter({"DROP TABLE IF EXISTS " + staged_, "DROP TABLE IF EXISTS " + old_}));
    const std::string head = fragments().statements.create_scratch_table_as(staged_);
    const auto made = ddl_->connection().Execute(head + query_.sql, attempt_.plan.vars);
    if (!made.ok()) {
      const std::int64_t offset =
          ToInteger(DetailOf(made.status(), Detail::kOffset)) - std::ssize(head);
      return loaders::At(
          With(made.status(), Detail::kOffset, std::to_string(std::max<std::int64_t>(offset, 0))),
          query_);
    }
    WL_ASSIGN(const std::string count, ddl_->Value("SELECT count(*) FROM " + staged_));
    members_ = ToInteger(count);
    WL_TRY(attempt_.Ran({.sql = query_.sql,
                         .place = fmt::format("{}:{}", query_.file, query_.line),
                         .rows_read = members_}));
    database::Table staged;
    WL_ASSIGN(staged.columns, warehouse_.ColumnsOf(staged_));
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
    WL_TRY(MakeKeyIndexable());
    const sql::Fragment& index = fragments().statements.create_index;
    if (!index.empty()) WL_TRY(ddl_->Do(index(staged_ + "_i", staged_, key)));
    WL_ASSIGN(const std::vector<Strings> twice,
              ddl_->Select(fmt::format(
                  "SELECT {0} FROM {1} GROUP BY {0} HAVING count(*) > 1 LIMIT 1", key, staged_)));
    if (twice.empty()) return absl::OkStatus();
    return loaders::At(
        WithRemedy(fmt::format("the query gives more than one row for the key ({}) = ({}), which "
                               "would count its facts twice",
                               Join(key_), Join(twice[0]).substr(0, 200)),
                   "make the query give one row for each key, then run `windlass run`"),
        query_);
  }

  // A key that does not fit the narrower type is an error.
  absl::Status MakeKeyIndexable() {
    const sql::CubeSql::CommittingDdl& ddl = fragments().committing_ddl;
    if (ddl.indexable_type.empty()) return absl::OkStatus();
    WL_ASSIGN(Bindings about, warehouse_.About(staged_));
    about["parts"] = std::int64_t{std::ssize(key_)};
    for (const std::string& column : key_) {
      about["column"] = column;
      WL_ASSIGN(const std::string type, warehouse_.Value(ddl.indexable_type(), about));
      if (!type.empty())
        WL_TRY(ddl_->Do(ddl.retype_column(staged_, warehouse_.Quote(column), type)));
    }
    WL_ASSIGN(columns_, warehouse_.ColumnsOf(staged_));
    return absl::OkStatus();
  }

  Strings Names() const {
    Strings names;
    for (const database::Column& column : columns_) names.push_back(column.name);
    return names;
  }

  // `pattern` for each of the names, quoted.
  std::string Each(const Strings& names, std::string_view pattern, std::string_view between) const {
    Strings parts;
    for (const std::string& name : names)
      parts.push_back(fmt::format(fmt::runtime(pattern), warehouse_.Quote(name)));
    return Join(parts, between);
  }

  std::string CreateIndex(const std::string& table) const {
    return fmt::format("CREATE UNIQUE INDEX {} ON {} ({})", index_, table, Each(key_, "{}", ", "));
  }

  // Makes the staged table the dimension's own, by one statement that readers see whole.
  absl::Status SwapIn(bool replaces) {
    WL_TRY(ddl_->Do(CreateIndex(staged_)));
    WL_TRY(ddl_->Do(fragments().changes.drop_index("", staged_ + "_i", staged_)));
    const std::string sql = replaces ? fragments().committing_ddl.swap_tables(table_, staged_, old_)
                                     : fmt::format("ALTER TABLE {} RENAME TO {}", staged_, table_);
    WL_TRY(warehouse_.Alter({sql}));
    return attempt_.Ran({.sql = sql, .rows = members_});
  }

  absl::Status Create() {
    if (fragments().changes.tables == Reshaping::kSwap) {
      WL_TRY(CheckBeforeSwitch(warehouse_, "SELECT * FROM " + staged_));
      return SwapIn(/*replaces=*/false);
    }
    const std::string sql = fmt::format("CREATE TABLE {} AS SELECT * FROM {}", table_, staged_);
    WL_TRY(warehouse_.Do(sql));
    // Not every database counts the rows of such a statement.
    WL_TRY(attempt_.Ran({.sql = sql, .rows = members_}));
    return warehouse_.Do(CreateIndex(table_));
  }

  static bool HasColumn(const std::vector<database::Column>& columns, const database::Column& one) {
    return std::ranges::any_of(columns, [&one](const database::Column& other) {
      return other.name == one.name && other.type == one.type;
    });
  }

  absl::StatusOr<bool> HasStagedStructure() {
    WL_ASSIGN(old_columns_, warehouse_.ColumnsOf(table_));
    WL_ASSIGN(Bindings about, warehouse_.About(attempt_.step.name));
    about["index"] = index_;
    WL_ASSIGN(const std::vector<Strings> indexed,
              warehouse_.Select(fragments().catalog.index_columns(), about));
    const bool same_key =
        std::ranges::equal(indexed, key_, {}, [](const Strings& row) { return row[0]; });
    return same_key && old_columns_.size() == columns_.size() &&
           std::ranges::all_of(columns_,
                               [this](const auto& c) { return HasColumn(old_columns_, c); });
  }

  absl::Status Restructure() {
    if (fragments().changes.tables == Reshaping::kDropAndCreate) {
      WL_TRY(warehouse_.Do("DROP TABLE " + table_));
      return Create();
    }
    Withheld leaving{attempt_.step.name};
    Strings changes;
    for (const database::Column& column : old_columns_) {
      if (HasColumn(columns_, column)) continue;
      leaving.columns.push_back(column.name);
      changes.push_back("DROP COLUMN " + warehouse_.Quote(column.name));
    }
    for (const database::Column& column : columns_) {
      if (HasColumn(old_columns_, column)) continue;
      changes.push_back(
          fmt::format("ADD COLUMN {} {}", warehouse_.Quote(column.name), column.type));
    }
    WL_TRY(CheckBeforeSwitch(warehouse_, "SELECT * FROM " + staged_));
    if (!leaving.columns.empty()) WL_TRY(PublishCubesOf(warehouse_, attempt_.step.name, leaving));
    if (fragments().changes.tables == Reshaping::kSwap) return SwapIn(/*replaces=*/true);
    WL_ASSIGN(const auto old, warehouse_.Describe(table_));
    Strings statements = {
        fragments().changes.drop_index(warehouse_.Quote(old->schema), index_, table_)};
    if (!changes.empty())
      statements.push_back(fmt::format("ALTER TABLE {} {}", table_, Join(changes)));
    statements.push_back("DELETE FROM " + table_);
    statements.push_back(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2}", table_,
                                     Each(Names(), "{}", ", "), staged_));
    statements.push_back(CreateIndex(table_));
    return warehouse_.Alter(statements);
  }

  absl::StatusOr<std::string> Update(bool deletes) {
    const sql::CubeSql::Statements& statements = fragments().statements;
    const sql::CubeSql::Expressions& expressions = fragments().expressions;
    const std::string matches = Each(key_, "d.{0} = s.{0}", " AND ");
    // A member whose key holds a NULL matches no fact, and no row by `=`; it is replaced.
    const std::string keyless = Each(key_, "d.{} IS NULL", " OR ");
    const std::string gone =
        deletes ? fmt::format("NOT EXISTS (SELECT 1 FROM {} AS s WHERE {})", staged_, matches)
                : fmt::format("({}) AND EXISTS (SELECT 1 FROM {} AS s WHERE {})", keyless, staged_,
                              Each(key_, expressions.same_or_both_null("d.{0}", "s.{0}"), " AND "));
    WL_ASSIGN(const std::int64_t deleted, warehouse_.Run(statements.delete_where(table_, gone)));
    // The key is among them, since its collation may take 'a' for 'A'.
    const std::string differs = Each(Names(), expressions.differs("d.{0}", "s.{0}"), " OR ");
    WL_ASSIGN(const std::int64_t updated,
              warehouse_.Run(statements.update_joined(
                  table_, staged_, matches, Each(Names(), statements.take_joined("{0}"), ", "),
                  differs)));
    WL_ASSIGN(const std::int64_t added,
              warehouse_.Run(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} AS s "
                                         "WHERE NOT EXISTS (SELECT 1 FROM {0} AS d WHERE {3})",
                                         table_, Each(Names(), "{}", ", "), staged_, matches)));
    return fmt::format("{} read: {} added, {} updated, {} deleted", Counted(members_, "member"),
                       added, updated, deleted);
  }

  loaders::Attempt& attempt_;
  const plan::Dimension& dimension_;
  const loaders::Sequence& query_;
  Warehouse warehouse_;
  Warehouse* ddl_ = nullptr;  // makes the staged table
  std::string table_;
  std::string staged_;
  std::string old_;  // where a swap puts the table that it replaces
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
    Warehouse warehouse(attempt);
    WL_TRY(
        OwnObjectExists(warehouse, {.plan = attempt.plan.name, .step = attempt.step.id}).status());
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
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  if (dialect.abilities().ddl_commits && !step.clear.empty()) {
    return BadInput(Diagnostic{
        .headline = fmt::format("step `{}` cannot have `clear` on {}", step.id, dialect.name()),
        .place = fmt::format("{}:{}", plan.file, step.line),
        .cause = "a dimension's query runs on a second connection there, which would not see what "
                 "`clear` did",
        .next = "move that SQL into a `[[procedure]]`"}
                        .Text());
  }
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
