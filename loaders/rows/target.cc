#include "loaders/rows/target.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/hint.h"
#include "base/log.h"
#include "base/secrets.h"
#include "loaders/rows/remedy.h"
#include "loaders/rows/sink.h"
#include "loaders/upkeep.h"
#include "sql/dialect.h"

namespace windlass::loaders {
namespace {

using database::Column;
using database::Table;

// Most warehouses allow fewer, and say so themselves.
constexpr size_t kWidestTable = 4096;

absl::Status Lacking(const std::string& message, const std::string& next) {
  return With(absl::NotFoundError(Redact(message)), Detail::kNext, Redact(next));
}

std::string ColumnDefinition(const database::Tables& tables, const Column& column, bool in_key) {
  return std::string(absl::StripTrailingAsciiWhitespace(tables.Quote(column.name) + " " +
                                                        tables.TypeFor(column, in_key)));
}

std::vector<std::string> Additions(const database::Tables& tables, const Table& table,
                                   std::span<const Column> offered) {
  std::vector<std::string> statements;
  for (const Column& column : offered) {
    if (table.Find(column.name) != nullptr) continue;
    statements.push_back(fmt::format("ALTER TABLE {} ADD COLUMN {}", table.sql,
                                     ColumnDefinition(tables, column, false)));
  }
  return statements;
}

// `cut_to` is the warehouse's limit, if that is what makes two names one.
absl::Status Twice(const std::string& origin, const std::string& name, size_t cut_to = 0) {
  const std::string why =
      cut_to == 0 ? "" : fmt::format(", since the warehouse cuts names to {} bytes", cut_to);
  return With(Failed(Redact(fmt::format("{} has the column `{}` twice{}", origin, name, why))),
              Detail::kNext, "drop or rename one of them");
}

absl::Status KeyMissing(const std::string& origin, const std::string& name) {
  return With(
      Failed(fmt::format("{} has no column `{}`, which is in the step's `key`", origin, name)),
      Detail::kNext, "add the column, or correct `key`");
}

absl::StatusOr<std::string> Creation(const database::Tables& tables, const plan::Destination& into,
                                     std::span<const Column> offered, const std::string& origin) {
  if (offered.size() > kWidestTable) {
    return With(
        Failed(fmt::format("{} has {} columns, and no table is made with more than {}", origin,
                           offered.size(), kWidestTable)),
        Detail::kNext,
        "make the table with the columns that you need, and say `new_columns = \"ignore\"`");
  }
  Table shape;
  shape.columns.assign(offered.begin(), offered.end());
  std::vector<std::string> key;
  for (const std::string& name : into.key) {
    const Column* column = shape.Find(name);
    if (column == nullptr) return KeyMissing(origin, name);
    key.push_back(tables.Quote(column->name));
  }
  std::vector<std::string> parts;
  for (const Column& column : shape.columns) {
    if (shape.Find(column.name) != &column) return Twice(origin, column.name);
    const bool in_key = std::ranges::count(key, tables.Quote(column.name)) > 0;
    parts.push_back(ColumnDefinition(tables, column, in_key));
  }
  if (!key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", absl::StrJoin(key, ", ")));
  WL_ASSIGN(const std::string name, tables.QuoteTable(into.table));
  return fmt::format("CREATE TABLE {} ({})", name, absl::StrJoin(parts, ", "));
}

// The advice for a column that the table has under a name such as `sold_on` for `Sold On`.
std::string Respelling(const Table& table, const std::string& name) {
  const auto letters = [](std::string text) {
    std::erase_if(text, [](char c) { return absl::ascii_isspace(c) || absl::ascii_ispunct(c); });
    return absl::AsciiStrToLower(text);
  };
  for (const Column& column : table.columns) {
    if (letters(column.name) == letters(name)) {
      return fmt::format("if it is the table's `{}`, give it that name;\nelse ", column.name);
    }
  }
  return "";
}

// Columns that the table lacks are left out, unless `into` makes them an error.
absl::StatusOr<Target> MatchColumns(const database::Tables& tables, const plan::Destination& into,
                                    Table table, std::span<const Column> offered,
                                    const std::string& origin) {
  Target target{std::move(table)};
  for (size_t i = 0; i < offered.size(); ++i) {
    const Column* column = target.table.Find(offered[i].name);
    if (column == nullptr && into.new_columns == plan::NewColumns::kFail) {
      return Lacking(
          fmt::format("{} has the column `{}`, which the table `{}` lacks", origin, offered[i].name,
                      into.table),
          fmt::format("{}run `{};`, or give the step `new_columns = \"add\"` or `\"ignore\"`",
                      Respelling(target.table, offered[i].name),
                      absl::StrJoin(Additions(tables, target.table, offered), "; ")));
    }
    if (column == nullptr || column->generated) continue;
    if (std::ranges::count(target.columns, column->name, &Column::name) > 0) {
      const size_t limit = target.table.name_limit;
      return Twice(origin, column->name, offered[i].name.size() > limit ? limit : 0);
    }
    target.columns.push_back(*column);
    target.offered.push_back(i);
  }
  if (target.columns.empty()) {
    return Lacking(fmt::format("{} has no column of the table `{}`", origin, into.table),
                   "name the columns as the table does");
  }
  if (into.write != plan::Write::kUpsert) return target;
  for (const std::string& name : into.key) {
    const Column* column = target.table.Find(name);
    if (column == nullptr) {
      return Lacking(fmt::format("the table `{}` has no column `{}`, which is in the step's `key`",
                                 into.table, name),
                     "add the column, or correct `key`");
    }
    const auto found = std::ranges::find(target.columns, column->name, &Column::name);
    if (found == target.columns.end()) return KeyMissing(origin, name);
    const auto place = static_cast<size_t>(found - target.columns.begin());
    if (std::ranges::count(target.key, place) == 0) target.key.push_back(place);
    target.columns[place].in_key = true;
  }
  if (into.newest_by.empty()) return target;
  const Column* newest = target.table.Find(into.newest_by);
  const auto found =
      std::ranges::find(target.columns, newest == nullptr ? "" : newest->name, &Column::name);
  if (found == target.columns.end()) {
    return Lacking(fmt::format("{} gives the table `{}` no column `{}`, which is the step's "
                               "`newest_by`",
                               origin, into.table, into.newest_by),
                   "add the column, or correct `newest_by`");
  }
  target.newest = static_cast<size_t>(found - target.columns.begin());
  return target;
}

// Rows that the warehouse hides would outlive a `replace`, and an upsert would insert them again.
// With a unique index, it refuses that itself.
absl::StatusOr<Target> MatchVisible(Attempt& attempt, const plan::Destination& into, Table table,
                                    std::span<const Column> offered, const std::string& origin) {
  WL_ASSIGN(Target target,
            MatchColumns(attempt.warehouse.tables(), into, std::move(table), offered, origin));
  const bool needs_all =
      into.write == plan::Write::kReplace ||
      (!target.key.empty() && !target.table.UpsertsByInsert(target.columns, target.key));
  if (!target.table.hides_rows || !needs_all || attempt.plan.warehouse.accept_row_security) {
    return target;
  }
  return With(
      Failed(fmt::format("row-level security may hide rows of `{}` that the step should {}",
                         into.table, target.key.empty() ? "delete" : "update")),
      Detail::kNext,
      "load as the table's owner or as a role with BYPASSRLS; if the step is meant for only "
      "the rows that it sees, say `accept_row_security = true` in `[warehouse]`");
}

// Two names that differ only past the warehouse's limit are one table.
absl::Status RefuseSharedName(const Attempt& attempt, const plan::Destination& into,
                              const Table& table) {
  WL_ASSIGN(const sql::TableName own, sql::ParseTableName(into.table));
  if (own.name.size() <= table.name_limit) return absl::OkStatus();
  for (const plan::Step& step : attempt.plan.steps) {
    if (step.into() == nullptr) continue;
    WL_ASSIGN(const sql::TableName other, sql::ParseTableName(step.into()->table));
    if (absl::EqualsIgnoreCase(other.name, own.name) ||
        !absl::StartsWithIgnoreCase(other.name, table.name)) {
      continue;
    }
    WL_ASSIGN(const std::optional<Table> found,
              attempt.warehouse.tables().Describe(step.into()->table));
    if (!found || found->sql != table.sql) continue;
    return With(Failed(fmt::format("`{}` and the table of `{}` are both `{}`, since the warehouse "
                                   "cuts names to {} bytes",
                                   into.table, step.id, table.name, table.name_limit)),
                Detail::kNext, "give one of them a shorter name");
  }
  return absl::OkStatus();
}

// `table` is as it was before the columns that it lacked were added.
absl::Status WarnOfOldRows(Attempt& attempt, const plan::Destination& into, const Table& table,
                           std::span<const Column> offered) {
  if (into.write == plan::Write::kReplace) return absl::OkStatus();
  WL_ASSIGN(const bool holds_rows, HoldsRows(table.sql, attempt.warehouse));
  if (!holds_rows) return absl::OkStatus();
  std::vector<std::string> added;
  for (const Column& column : offered) {
    if (table.Find(column.name) == nullptr) added.push_back(column.name);
  }
  const plan::Step& step = attempt.step;
  const plan::Traits traits = step.traits();
  const bool query = !traits.scripts.empty() || !traits.source_scripts.empty();
  const bool replaces_own = into.write == plan::Write::kUpsert || !step.clear.empty();
  log::Warning("{}: `{}` is added to `{}`, and is NULL in the rows loaded so far; {}`{}` fills it",
               step.id, absl::StrJoin(added, "`, `"), into.table,
               query && !replaces_own ? "once the step has `key` or `clear`, " : "",
               query ? Hint({"restate", step.id, "--from", FormatTime(step.start)})
                     : Hint({"reset", step.id, "--yes"}));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Table>> FindTable(Attempt& attempt, const plan::Destination& into) {
  WL_ASSIGN(std::optional<Table> table, attempt.warehouse.tables().Describe(into.table));
  if (!table && !into.create) {
    return Lacking(fmt::format("the warehouse has no table `{}`", into.table),
                   "make it in a `[[setup]]` step, or give this step `create = true`");
  }
  const bool only_inserts =
      into.write == plan::Write::kAppend && attempt.step.clear.empty() && into.file_column.empty();
  if (table && !table->not_atomic.empty() && !(only_inserts && table->inserts_atomic)) {
    return With(
        Failed(fmt::format("rows in `{}` could not commit together with the step's receipt: {}",
                           into.table, table->not_atomic)),
        Detail::kNext, "load into a plain table that takes part in transactions");
  }
  if (table) WL_TRY(RefuseSharedName(attempt, into, *table));
  return table;
}

bool NeedsDefining(const plan::Destination& into, const std::optional<Table>& table,
                   std::span<const Column> offered) {
  return !table || (into.new_columns == plan::NewColumns::kAdd &&
                    std::ranges::any_of(offered, [&](const Column& column) {
                      return table->Find(column.name) == nullptr;
                    }));
}

absl::StatusOr<Target> MakeTarget(Attempt& attempt, const plan::Destination& into,
                                  std::optional<Table> table, std::span<const Column> offered,
                                  const std::string& origin) {
  database::Tables& tables = attempt.warehouse.tables();
  if (!NeedsDefining(into, table, offered)) {
    return MatchVisible(attempt, into, *std::move(table), offered, origin);
  }
  const size_t old_columns = table ? table->columns.size() : 0;
  std::vector<std::string> statements;
  if (table) {
    statements = Additions(tables, *table, offered);
  } else {
    WL_ASSIGN(statements.emplace_back(), Creation(tables, into, offered, origin));
  }
  for (const std::string& sql : statements) {
    const std::string shown = Redact(sql);
    log::Info("{}: {}", attempt.step.id, shown);
    WL_TRY(With(tables.Define(sql), Detail::kSql, shown));
    WL_TRY(attempt.Ran({.sql = shown}));
  }
  // Not earlier: where DDL runs beside the transaction, it would wait for this read's lock.
  if (table) WL_TRY(WarnOfOldRows(attempt, into, *table, offered));
  // A name that the database has cut short must not be dropped in silence.
  plan::Destination exact = into;
  exact.create = false;
  exact.new_columns = plan::NewColumns::kFail;
  WL_ASSIGN(table, FindTable(attempt, exact));
  WL_ASSIGN(Target target, MatchVisible(attempt, exact, *std::move(table), offered, origin));
  if (!attempt.warehouse.dialect().abilities().ddl_commits) target.lasting_columns = old_columns;
  return target;
}

absl::Status CheckTarget(Attempt& attempt, const plan::Destination& into,
                         std::span<const Column> offered, const std::string& origin,
                         std::vector<std::string>& warnings, const database::Store* source) {
  absl::Status status = [&]() -> absl::Status {
    const database::Tables& tables = attempt.warehouse.tables();
    WL_ASSIGN(std::optional<Table> table, FindTable(attempt, into));
    if (table && table->unlogged) {
      warnings.push_back(
          fmt::format("`{}` is UNLOGGED, or a part of it is: a crash of the server empties that, "
                      "and its receipt stays",
                      into.table));
    }
    if (offered.empty()) return absl::OkStatus();
    if (!table) return Creation(tables, into, offered, origin).status();
    plan::Destination existing = into;
    const bool adding = NeedsDefining(into, table, offered);
    if (adding) existing.new_columns = plan::NewColumns::kIgnore;
    const absl::StatusOr<Target> target =
        MatchVisible(attempt, existing, *std::move(table), offered, origin);
    if (!target.ok())
      return adding && absl::IsNotFound(target.status()) ? absl::OkStatus() : target.status();
    if (source == nullptr) return absl::OkStatus();
    const database::Store warehouse = StoreOf(attempt.plan.warehouse, attempt.warehouse);
    WarnOfWiderColumns({tables, *target, offered, *source, warehouse}, warnings);
    return absl::OkStatus();
  }();
  if (!absl::IsNotFound(status)) return status;
  warnings.push_back(fmt::format("{}; unless an earlier step makes it, {}", MessageOf(status),
                                 DetailOf(status, Detail::kNext)));
  return absl::OkStatus();
}

absl::Status EmptyTarget(Attempt& attempt, const Target& target) {
  const std::string sql = "DELETE FROM " + target.table.sql;
  const absl::StatusOr<std::int64_t> rows = attempt.warehouse.Execute(sql, {});
  if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
  return attempt.Ran({.sql = sql, .rows = *rows});
}

}  // namespace windlass::loaders
