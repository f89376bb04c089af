#include "loaders/model/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/hint.h"
#include "loaders/checks.h"
#include "loaders/model/query.h"
#include "loaders/rules.h"
#include "sql/model_sql.h"
#include "sql/scanner.h"

namespace windlass::loaders::model {
namespace {

using Names = std::vector<std::string>;

absl::StatusOr<Names> NamesInSql(const Attempt& attempt, const database::Table& table,
                                 const Names& columns, std::string_view key) {
  Names quoted;
  for (const std::string& column : columns) {
    WL_ASSIGN(quoted.emplace_back(), ColumnSql(attempt, table, column, key));
  }
  return quoted;
}

Names AllNames(const Attempt& attempt, const database::Table& table) {
  Names quoted;
  quoted.reserve(table.columns.size());
  for (const database::Column& column : table.columns) {
    quoted.push_back(sql::QuoteName(attempt.warehouse.dialect(), column.name));
  }
  return quoted;
}

std::string JoinEach(const Names& names, std::string_view pattern, std::string_view glue) {
  std::string text;
  for (const std::string& name : names) {
    text += (text.empty() ? "" : std::string(glue)) + fmt::format(fmt::runtime(pattern), name);
  }
  return text;
}

// Whether the rows `d` and `s` differ in any of the columns.
std::string AnyDiffers(const sql::CubeSql& fragments, const Names& names) {
  return JoinEach(names, fragments.expressions.differs("d.{0}", "s.{0}"), " OR ");
}

absl::Status RefuseRows(Attempt& attempt, const plan::Model& model, const std::string& sql,
                        std::string_view what, std::string_view next) {
  WL_ASSIGN(const std::string offenders,
            FindOffenders(attempt.warehouse, sql + kOffendersLimit, attempt.bindings));
  if (offenders.empty()) return absl::OkStatus();
  return At(With(Failed(fmt::format("{}: {}", what, offenders)), Detail::kNext,
                 fmt::format("{}, then run `windlass run`", next)),
            QueryOf(model));
}

// `times` is an aggregate that tells how often a key comes in `rows`.
absl::Status RefuseBadKeys(Attempt& attempt, const plan::Model& model, const Names& key,
                           const std::string& rows, std::string_view times) {
  return RefuseRows(
      attempt, model,
      fmt::format("SELECT {0}, {1} AS times FROM {2} AS t GROUP BY {0} HAVING {1} > 1 OR {3}",
                  fmt::join(key, ", "), times, rows, JoinEach(key, "{0} IS NULL", " OR ")),
      fmt::format("the model's `key` ({}) repeats, or is NULL", fmt::join(model.key, ", ")),
      "make the query give one row for each key");
}

absl::StatusOr<std::int64_t> RunAllWritten(Attempt& attempt, const Names& statements) {
  std::int64_t changed = 0;
  for (const std::string& statement : statements) {
    WL_ASSIGN(const std::int64_t count, RunWritten(attempt, statement));
    changed += count;
  }
  return changed;
}

class HistoryMerge {
 public:
  HistoryMerge(Attempt& attempt, const plan::Model& model, const database::Table& table)
      : attempt_(attempt),
        model_(model),
        table_(table),
        dialect_(attempt.warehouse.dialect()),
        fragments_(*dialect_.cubes()) {}

  absl::StatusOr<std::int64_t> Run(bool new_key) {
    WL_ASSIGN(key_, NamesInSql(attempt_, table_, model_.key, "key"));
    WL_ASSIGN(tracked_, NamesInSql(attempt_, table_, model_.track, "track"));
    others_ = AllNames(attempt_, table_);
    if (tracked_.empty()) tracked_ = others_;
    std::erase_if(others_,
                  [&](const std::string& name) { return std::ranges::count(tracked_, name) > 0; });
    WL_ASSIGN(const std::int64_t closed,
              RunAllWritten(attempt_, new_key ? Names{CloseAmbiguous()} : Names()));
    WL_ASSIGN(made_, attempt_.warehouse.tables().Describe(table_.sql));
    const AroundQuery rows = WithHistorysTypes();
    WL_ASSIGN(const std::int64_t changed,
              dialect_.models()->joins_fully ? ByChanges(rows) : ByAllRows(rows));
    WL_TRY(DropStagedRows(attempt_));
    return closed + changed;
  }

 private:
  std::string Key() const { return JoinEach(key_, "{0}", ", "); }
  std::string SameKey() const { return JoinEach(key_, "d.{0} = s.{0}", " AND "); }

  std::string CloseAmbiguous() const {
    return fmt::format(
        "UPDATE {0} SET valid_to = :window_end WHERE valid_to IS NULL AND ({1} OR ({2}) IN "
        "(SELECT * FROM (SELECT {2} FROM {0} WHERE valid_to IS NULL GROUP BY {2} "
        "HAVING count(*) > 1) AS repeated))",
        table_.sql, JoinEach(key_, "{0} IS NULL", " OR "), Key());
  }

  // Where a column of the history is wider than the query's, an unchanged value is spelt otherwise.
  AroundQuery WithHistorysTypes() const {
    const auto is_wider = [this](const database::Column& column) {
      const database::Column* kept = made_ ? made_->Find(column.name) : nullptr;
      return kept != nullptr && kept->type != column.type;
    };
    if (dialect_.abilities().loose_types || std::ranges::none_of(table_.columns, is_wider)) {
      return {};
    }
    return FromQuery(fmt::format("SELECT {} FROM {} WHERE 1 = 0 UNION ALL SELECT * FROM ",
                                 ListColumns(attempt_, table_), table_.sql));
  }

  // As AnyDiffers, but far quicker for the types whose equal values are spelt alike.
  std::string Differs(const Names& names) const {
    using database::Kind;
    const Names all = AllNames(attempt_, table_);
    Names tests;
    for (size_t i = 0; i < all.size(); ++i) {
      if (std::ranges::count(names, all[i]) == 0) continue;
      const Kind kind = table_.columns[i].kind;
      const bool plain = kind == Kind::kInteger || kind == Kind::kBoolean || kind == Kind::kDate ||
                         kind == Kind::kInstant || kind == Kind::kUuid;
      const std::string old = "d." + all[i];
      const std::string now = "s." + all[i];
      tests.push_back(
          plain ? fmt::format("NOT ({})", fragments_.expressions.same_or_both_null(old, now))
                : fragments_.expressions.differs(old, now));
    }
    return JoinEach(tests, "{0}", " OR ");
  }

  std::string UpdateOthers(const std::string& when) const {
    return fragments_.statements.update_joined(
        table_.sql, kNewRows, "d.valid_to IS NULL AND " + SameKey(),
        JoinEach(others_, fragments_.statements.take_joined("{0}"), ", "), when);
  }

  // No UPDATE may set the column that Citus distributes the table by, so it must not have changed.
  absl::Status LeaveOutFixedColumns(const database::Table& made) {
    for (const database::Column& column : made.columns) {
      const std::string name = sql::QuoteName(dialect_, column.name);
      if (!column.identity || std::erase(others_, name) == 0) continue;
      WL_TRY(RefuseRows(
          attempt_, model_,
          fmt::format("SELECT {} FROM {} AS s JOIN {} AS d ON {} WHERE d.valid_to IS NULL AND "
                      "NOT s.windlass_versions AND {}",
                      JoinEach(key_, "s.{0}", ", "), kNewRows, table_.sql, SameKey(),
                      Differs({name})),
          fmt::format("`{}` has changed, and cannot be updated in the current version",
                      column.name),
          "add it to `track`"));
    }
    return absl::OkStatus();
  }

  std::string InsertVersions(const std::string& when) const {
    return fmt::format("INSERT INTO {0} ({1}, valid_from) SELECT {1}, {2} FROM {3} AS s WHERE {4}",
                       table_.sql, ListColumns(attempt_, table_),
                       dialect_.models()->time_value(":window_end"), kNewRows, when);
  }

  // One pass over the query and the current versions keeps only the keys that have changed.
  absl::StatusOr<std::int64_t> ByChanges(const AroundQuery& rows) {
    std::string old_key;
    std::string is_old = "d.valid_to IS NULL";
    for (size_t i = 0; i < key_.size(); ++i) {
      old_key += fmt::format(", d.{} AS windlass_key{}", key_[i], i);
      is_old += fmt::format(" AND d.{} = s.windlass_key{}", key_[i], i);
    }
    const std::string versions =
        fmt::format("d.valid_from IS NULL OR s.windlass_times IS NULL OR {}", Differs(tracked_));
    const AroundQuery changes{
        fmt::format("SELECT s.*{}, ({}) AS windlass_versions FROM (SELECT *, row_number() OVER "
                    "(PARTITION BY {}) AS windlass_times FROM ({}",
                    old_key, versions, Key(), rows.head),
        fmt::format(
            "{}\n) AS q) AS s FULL JOIN (SELECT * FROM {} WHERE valid_to IS NULL) AS d ON {} "
            "WHERE s.windlass_times > 1 OR {}{}",
            rows.tail, table_.sql, SameKey(), versions,
            others_.empty() ? "" : " OR " + Differs(others_))};
    WL_TRY(StageRows(attempt_, model_, changes, Key()));
    WL_TRY(RefuseBadKeys(attempt_, model_, key_,
                         fmt::format("(SELECT * FROM {} WHERE windlass_times > 0)", kNewRows),
                         "max(windlass_times)"));
    if (made_) WL_TRY(LeaveOutFixedColumns(*made_));
    Names statements = {fragments_.statements.update_joined(
        table_.sql, kNewRows, is_old, "valid_to = :window_end", "s.windlass_versions")};
    if (!others_.empty()) statements.push_back(UpdateOthers("NOT s.windlass_versions"));
    statements.push_back(InsertVersions("windlass_versions AND windlass_times > 0"));
    return RunAllWritten(attempt_, statements);
  }

  absl::StatusOr<std::int64_t> ByAllRows(const AroundQuery& rows) {
    WL_TRY(StageRows(attempt_, model_, rows, Key()));
    WL_TRY(RefuseBadKeys(attempt_, model_, key_, kNewRows, "count(*)"));
    const std::string current = "d.valid_to IS NULL AND " + SameKey();
    Names statements = {
        fmt::format("UPDATE {} AS d SET valid_to = :window_end WHERE valid_to IS NULL AND NOT "
                    "EXISTS (SELECT 1 FROM {} AS s WHERE {})",
                    table_.sql, kNewRows, JoinEach(key_, "s.{0} = d.{0}", " AND ")),
        fragments_.statements.update_joined(table_.sql, kNewRows, current, "valid_to = :window_end",
                                            AnyDiffers(fragments_, tracked_))};
    if (!others_.empty()) statements.push_back(UpdateOthers(AnyDiffers(fragments_, others_)));
    statements.push_back(InsertVersions(
        fmt::format("NOT EXISTS (SELECT 1 FROM {} AS d WHERE {})", table_.sql, current)));
    return RunAllWritten(attempt_, statements);
  }

  Attempt& attempt_;
  const plan::Model& model_;
  const database::Table& table_;
  const sql::Dialect& dialect_;
  const sql::CubeSql& fragments_;
  std::optional<database::Table> made_;  // as it is in the warehouse
  Names key_;
  Names tracked_;
  Names others_;  // the columns that are updated in place
};

}  // namespace

absl::Status DropStagedRows(Attempt& attempt) {
  database::Connection& warehouse = attempt.warehouse;
  return warehouse.Execute(warehouse.dialect().models()->drop_temporary(kNewRows), {}).status();
}

absl::Status StageRows(Attempt& attempt, const plan::Model& model, AroundQuery around,
                       const std::string& key) {
  const sql::Dialect& dialect = attempt.warehouse.dialect();
  // Where DDL commits, a temporary table outlives the rollback of an attempt that failed.
  if (dialect.abilities().ddl_commits) WL_TRY(DropStagedRows(attempt));
  around.head.insert(0, fmt::format("CREATE TEMPORARY TABLE {} AS ", kNewRows));
  around.makes = kNewRows;
  WL_TRY(RunQuery(attempt, model, around, Counts::kAsRead).status());
  const sql::Fragment& prepare = dialect.models()->prepare_for_joins;
  if (key.empty() || prepare.empty()) return absl::OkStatus();
  return attempt.warehouse.Execute(prepare(kNewRows, key), {}).status();
}

std::string ListColumns(const Attempt& attempt, const database::Table& table) {
  return JoinEach(AllNames(attempt, table), "{0}", ", ");
}

absl::StatusOr<std::string> ListKey(const Attempt& attempt, const plan::Model& model,
                                    const database::Table& table) {
  WL_ASSIGN(const Names key, NamesInSql(attempt, table, model.key, "key"));
  return JoinEach(key, "{0}", ", ");
}

absl::Status CheckColumns(const Attempt& attempt, const plan::Model& model,
                          const database::Table& table) {
  WL_TRY(NamesInSql(attempt, table, model.key, "key").status());
  WL_TRY(NamesInSql(attempt, table, model.track, "track").status());
  if (!model.time_column.empty()) {
    WL_TRY(ColumnSql(attempt, table, model.time_column, "time_column").status());
  }
  if (model.materialize != plan::Materialize::kHistory ||
      (table.Find("valid_from") == nullptr && table.Find("valid_to") == nullptr)) {
    return absl::OkStatus();
  }
  return At(With(Failed("a history gets `valid_from` and `valid_to` from windlass, so its query "
                        "cannot have these columns"),
                 Detail::kNext, "rename them with `AS`, then run `windlass run`"),
            QueryOf(model));
}

absl::StatusOr<std::int64_t> RunWritten(Attempt& attempt, const std::string& sql) {
  const auto rows = attempt.warehouse.Execute(sql, attempt.bindings);
  if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
  WL_TRY(attempt.Ran({.sql = sql, .rows = *rows}));
  return *rows;
}

absl::Status CheckNewRows(Attempt& attempt, const plan::Model& model, const database::Table& table,
                          const std::string& rows) {
  if (!model.time_column.empty()) {
    WL_ASSIGN(const std::string time, ColumnSql(attempt, table, model.time_column, "time_column"));
    const plan::Plan& plan = attempt.plan;
    const std::string zones =
        plan.timezone == plan.warehouse.timezone
            ? ""
            : fmt::format(", give the plan ({}) and the warehouse ({}) the same `timezone`,",
                          plan.timezone, plan.warehouse.timezone);
    WL_TRY(RefuseRows(attempt, model,
                      fmt::format("SELECT * FROM {0} AS t WHERE {1} IS NULL OR {1} < :window_begin "
                                  "OR {1} >= :window_end",
                                  rows, time),
                      fmt::format("the model gives rows whose `{}` is outside the window {}",
                                  model.time_column, FormatWindow(attempt.window)),
                      fmt::format("select only the window's rows; if the column holds days, set "
                                  "`align = \"1d\"`{} and run `{}`",
                                  zones, Hint({"reset", attempt.step.id, "--yes"}))));
  }
  if (model.key.empty()) return absl::OkStatus();
  WL_ASSIGN(const Names key, NamesInSql(attempt, table, model.key, "key"));
  return RefuseBadKeys(attempt, model, key, rows, "count(*)");
}

absl::StatusOr<std::int64_t> MergeIncrement(Attempt& attempt, const plan::Model& model,
                                            const database::Table& table, const std::string& rows) {
  Names statements;
  if (!model.time_column.empty()) {
    WL_ASSIGN(const std::string time, ColumnSql(attempt, table, model.time_column, "time_column"));
    statements.push_back(fmt::format(
        "DELETE FROM {0} WHERE {1} >= :window_begin AND {1} < :window_end", table.sql, time));
  }
  std::string is_new;
  if (!model.key.empty()) {
    const sql::CubeSql& fragments = *attempt.warehouse.dialect().cubes();
    WL_ASSIGN(const Names key, NamesInSql(attempt, table, model.key, "key"));
    const std::string matches = JoinEach(key, "d.{0} = s.{0}", " AND ");
    const Names all = AllNames(attempt, table);
    statements.push_back(fragments.statements.update_joined(
        table.sql, rows, matches, JoinEach(all, fragments.statements.take_joined("{0}"), ", "),
        AnyDiffers(fragments, all)));
    is_new = fmt::format(" WHERE NOT EXISTS (SELECT 1 FROM {} AS d WHERE {})", table.sql, matches);
  }
  statements.push_back(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2} AS s{3}", table.sql,
                                   ListColumns(attempt, table), rows, is_new));
  return RunAllWritten(attempt, statements);
}

absl::StatusOr<std::int64_t> MergeHistory(Attempt& attempt, const plan::Model& model,
                                          const database::Table& table, bool new_key) {
  return HistoryMerge(attempt, model, table).Run(new_key);
}

}  // namespace windlass::loaders::model
