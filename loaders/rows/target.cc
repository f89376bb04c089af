#include "loaders/rows/target.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/log.h"
#include "base/secrets.h"

namespace windlass::loaders {
namespace {

using database::Column;
using database::Table;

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

absl::Status Twice(const std::string& origin, const std::string& name) {
  return With(Failed(Redact(fmt::format("{} has the column `{}` twice", origin, name))),
              Detail::kNext, "drop or rename one of them");
}

absl::Status KeyMissing(const std::string& origin, const std::string& name) {
  return With(
      Failed(fmt::format("{} has no column `{}`, which is in the step's `key`", origin, name)),
      Detail::kNext, "add the column, or correct `key`");
}

absl::StatusOr<std::string> Creation(const database::Tables& tables, const plan::Destination& into,
                                     std::span<const Column> offered, const std::string& origin) {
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
      return Twice(origin, column->name);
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
  }
  return target;
}

}  // namespace

absl::StatusOr<std::optional<Table>> FindTable(Attempt& attempt, const plan::Destination& into) {
  WL_ASSIGN(std::optional<Table> table, attempt.warehouse.tables().Describe(into.table));
  if (!table && !into.create) {
    return Lacking(fmt::format("the warehouse has no table `{}`", into.table),
                   "make it in a `[[setup]]` step, or give this step `create = true`");
  }
  if (table && !table->not_atomic.empty()) {
    return With(
        Failed(fmt::format("rows in `{}` could not commit together with the step's receipt: {}",
                           into.table, table->not_atomic)),
        Detail::kNext, "load into a plain table that takes part in transactions");
  }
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
    return MatchColumns(tables, into, *std::move(table), offered, origin);
  }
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
  // A name that the database has cut short must not be dropped in silence.
  plan::Destination exact = into;
  exact.create = false;
  exact.new_columns = plan::NewColumns::kFail;
  WL_ASSIGN(table, FindTable(attempt, exact));
  return MatchColumns(tables, exact, *std::move(table), offered, origin);
}

absl::Status CheckTarget(Attempt& attempt, const plan::Destination& into,
                         std::span<const Column> offered, const std::string& origin,
                         std::vector<std::string>& warnings) {
  absl::Status status = [&]() -> absl::Status {
    const database::Tables& tables = attempt.warehouse.tables();
    WL_ASSIGN(std::optional<Table> table, FindTable(attempt, into));
    if (table && table->unlogged) {
      warnings.push_back(fmt::format(
          "`{}` is UNLOGGED: a crash of the server empties it, and its receipt stays", into.table));
    }
    if (offered.empty()) return absl::OkStatus();
    if (!table) return Creation(tables, into, offered, origin).status();
    if (NeedsDefining(into, table, offered)) return absl::OkStatus();
    return MatchColumns(tables, into, *std::move(table), offered, origin).status();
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
