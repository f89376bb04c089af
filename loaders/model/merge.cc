#include "loaders/model/merge.h"

#include <fmt/format.h>

#include <algorithm>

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

absl::StatusOr<std::int64_t> RunAllWritten(Attempt& attempt, const Names& statements) {
  std::int64_t changed = 0;
  for (const std::string& statement : statements) {
    WL_ASSIGN(const std::int64_t count, RunWritten(attempt, statement));
    changed += count;
  }
  return changed;
}

}  // namespace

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
    WL_TRY(RefuseRows(
        attempt, model,
        fmt::format("SELECT * FROM {0} AS t WHERE {1} IS NULL OR {1} < :window_begin "
                    "OR {1} >= :window_end",
                    rows, time),
        fmt::format("the model gives rows whose `{}` is outside the window {}", model.time_column,
                    FormatWindow(attempt.window)),
        "select only the window's rows; if the column holds days, also set `align = \"1d\"`"));
  }
  if (model.key.empty()) return absl::OkStatus();
  WL_ASSIGN(const Names key, NamesInSql(attempt, table, model.key, "key"));
  return RefuseRows(
      attempt, model,
      fmt::format(
          "SELECT {0}, count(*) AS times FROM {1} AS t GROUP BY {0} HAVING count(*) > 1 OR {2}",
          fmt::join(key, ", "), rows, JoinEach(key, "{0} IS NULL", " OR ")),
      fmt::format("the model's `key` ({}) repeats, or is NULL", fmt::join(model.key, ", ")),
      "make the query give one row for each key");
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
                                          const database::Table& table, const std::string& rows) {
  const sql::CubeSql& fragments = *attempt.warehouse.dialect().cubes();
  const sql::ModelSql& own = *attempt.warehouse.dialect().models();
  WL_ASSIGN(const Names key, NamesInSql(attempt, table, model.key, "key"));
  WL_ASSIGN(Names tracked, NamesInSql(attempt, table, model.track, "track"));
  Names others = AllNames(attempt, table);
  if (tracked.empty()) tracked = others;
  std::erase_if(others,
                [&](const std::string& name) { return std::ranges::count(tracked, name) > 0; });
  const std::string current = "d.valid_to IS NULL AND " + JoinEach(key, "d.{0} = s.{0}", " AND ");

  Names statements = {
      fmt::format("UPDATE {} AS d SET valid_to = :window_end WHERE valid_to IS NULL AND NOT EXISTS "
                  "(SELECT 1 FROM {} AS s WHERE {})",
                  table.sql, rows, JoinEach(key, "s.{0} = d.{0}", " AND ")),
      fragments.statements.update_joined(table.sql, rows, current, "valid_to = :window_end",
                                         AnyDiffers(fragments, tracked))};
  if (!others.empty()) {
    statements.push_back(fragments.statements.update_joined(
        table.sql, rows, current, JoinEach(others, fragments.statements.take_joined("{0}"), ", "),
        AnyDiffers(fragments, others)));
  }
  statements.push_back(fmt::format(
      "INSERT INTO {0} ({1}, valid_from) SELECT {1}, {2} FROM {3} AS s WHERE NOT EXISTS "
      "(SELECT 1 FROM {0} AS d WHERE {4})",
      table.sql, ListColumns(attempt, table), own.time_value(":window_end"), rows, current));
  return RunAllWritten(attempt, statements);
}

}  // namespace windlass::loaders::model
