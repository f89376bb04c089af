#include "loaders/mirror/shape.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/log.h"
#include "loaders/model/relation.h"
#include "sql/cube_sql.h"

namespace windlass::loaders::mirror {
namespace {

using database::Column;
using database::Table;

std::string LineStart(const std::string& column) {
  return fmt::format("\n{} ", sql::QuoteWith('"', column));
}

// A database spells a type in its own way, so the line has both the type asked for and the one got.
std::string ShapeLine(const Column& wanted, const Column* made) {
  return fmt::format("{}{} = {}\n", LineStart(wanted.name), wanted.type,
                     made == nullptr ? "missing" : made->type);
}

const Column* FindColumn(const Ends& ends, const Table& table, const std::string& name) {
  const Column* column = table.Find(name);
  const bool same = column != nullptr && (column->name == name || ends.home->folds_names());
  return same ? column : nullptr;
}

absl::StatusOr<Table> DescribeMade(const Ends& ends, const Chosen& table) {
  WL_ASSIGN(std::optional<Table> made, FindMirrored(ends, table));
  const auto is_missing = [&](const Column& column) {
    return FindColumn(ends, *made, column.name) == nullptr;
  };
  if (made && std::ranges::none_of(table.layout.columns, is_missing)) return *std::move(made);
  return With(BadInput(fmt::format("`{}`, or one of its columns, has a name that is too long for "
                                   "the warehouse",
                                   table.origin)),
              Detail::kNext, "name it in `exclude` or `exclude_columns`");
}

// Views that stand in the way are made again, except those that would keep the unread values.
absl::Status Reshape(const Ends& ends, const Chosen& table, const Table& made,
                     std::span<const Column> retyped) {
  const auto reshape = [&] { return ends.home->Reshape(made, table.layout, retyped); };
  const sql::Dialect& dialect = ends.attempt.warehouse.dialect();
  if (dialect.abilities().ddl_commits || !dialect.cubes()->changes.savepoints) return reshape();
  WL_ASSIGN(model::Relation relation, model::Relation::Find(ends.attempt.warehouse, made.sql));
  absl::Status status = relation.DoOrUndo(reshape);
  if (!ends.home->IsHeldByView(status)) return status;
  WL_ASSIGN(const bool stored, relation.HasStoredViews());
  return stored ? status : relation.WithoutViews(ends.attempt, reshape);
}

}  // namespace

absl::StatusOr<std::optional<Table>> FindMirrored(const Ends& ends, const Chosen& table) {
  WL_ASSIGN(std::optional<Table> found, ends.attempt.warehouse.tables().Describe(table.layout.sql));
  if (!found || ends.home->folds_names()) return found;
  const bool same = found->name == table.place.name &&
                    (table.place.schema.empty() || found->schema == table.place.schema);
  return same ? found : std::nullopt;
}

std::string ShapeOf(const Ends& ends, const Chosen& table, const Table& made) {
  const plan::Database& from = ends.source_database;
  const plan::Database& to = ends.attempt.plan.warehouse;
  std::string shape = fmt::format(
      "key {} = {}; times {} {} to {} {}; own {} {}; from", absl::StrJoin(table.layout.key, ","),
      absl::StrJoin(made.primary_key, ","), from.timezone, from.time_format, to.timezone,
      to.time_format, ends.mirror.changed_column, ends.mirror.deleted_column);
  for (const Column& column : table.columns) shape += fmt::format(" {},", column.type);
  for (const Column& column : table.layout.columns) {
    shape += ShapeLine(column, FindColumn(ends, made, column.name));
  }
  return shape;
}

Likeness LikenessOf(const std::string& shape, const Table& table) {
  Likeness likeness;
  for (size_t at = shape.find("\n\""); at != std::string::npos; at = shape.find("\n\"", at + 1)) {
    const std::string_view rest = std::string_view(shape).substr(at);
    const auto is_it = [rest](const Column& column) {
      const std::string start = LineStart(column.name);
      return absl::StartsWithIgnoreCase(ToAbsl(rest), start) &&
             rest.substr(0, rest.find('\n', start.size())).ends_with(" = " + column.type);
    };
    ++likeness.columns;
    likeness.found += std::ranges::any_of(table.columns, is_it) ? 1 : 0;
  }
  return likeness;
}

absl::StatusOr<Table> MakeMirrored(const Ends& ends, const Chosen& table) {
  if (!table.place.schema.empty()) WL_TRY(ends.home->MakeSchema(table.place.schema));
  WL_TRY(ends.home->MakeTable(table.layout));
  return DescribeMade(ends, table);
}

absl::StatusOr<Table> FollowSchema(const Ends& ends, const Chosen& table, Table made,
                                   const std::string& shape) {
  database::Tables& tables = ends.attempt.warehouse.tables();
  const std::string& step = ends.attempt.step.id;
  Table wanted;
  wanted.columns = table.layout.columns;
  for (const Column& column : made.columns) {
    if (FindColumn(ends, wanted, column.name) == nullptr &&
        absl::StrContains(shape, LineStart(column.name))) {
      log::Warning(
          "{}: the column `{}` of `{}` is no longer mirrored; it stays, with its old values", step,
          column.name, table.label);
    }
  }
  std::vector<Column> retyped;
  for (const Column& column : table.layout.columns) {
    const Column* found = FindColumn(ends, made, column.name);
    if (found == nullptr) {
      const std::string sql = fmt::format("ALTER TABLE {} ADD COLUMN {} {}", made.sql,
                                          tables.Quote(column.name), column.type);
      WL_TRY(With(tables.Define(sql), Detail::kSql, sql));
      WL_TRY(ends.attempt.Ran({.sql = sql}));
    } else if (!absl::EqualsIgnoreCase(found->type, column.type) &&
               !absl::StrContains(shape, ShapeLine(column, found))) {
      retyped.push_back({found->name, column.type});
    }
  }
  WL_ASSIGN(made, DescribeMade(ends, table));
  const bool located =
      table.layout.key.empty() && made.primary_key == std::vector{ends.home->Locator()};
  const bool rekeyed = made.primary_key != table.layout.key && !located;
  if (retyped.empty() && !rekeyed) return made;
  if (rekeyed)
    log::Warning("{}: `{}` has another key now, so it is filled afresh", step, table.label);
  WL_TRY(Reshape(ends, table, made, retyped));
  return DescribeMade(ends, table);
}

}  // namespace windlass::loaders::mirror
