#include "loaders/model/structure.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/hint.h"
#include "base/sha256.h"
#include "loaders/model/merge.h"
#include "plan/rules.h"
#include "sql/names.h"

namespace windlass::loaders::model {

absl::StatusOr<std::string> Structure::Shape() const {
  std::string text =
      attempt_.warehouse.dialect().models()->add_column.empty() ? model_.lineage : "";
  if (model_.materialize == plan::Materialize::kHistory) text += "history";
  for (const database::Column& column : result_.columns) {
    text += fmt::format("\n{} {} {}", column.name, column.type, column.nullable);
  }
  WL_ASSIGN(const std::string definition, relation_.Definition());
  return HexSha256(text + definition);
}

AroundQuery Structure::FirstRows(const std::string& head) const {
  if (model_.materialize != plan::Materialize::kHistory) return {head};
  const sql::Fragment& time = attempt_.warehouse.dialect().models()->time_value;
  return FromQuery(fmt::format("{}SELECT m.*, {} AS valid_from, {} AS valid_to FROM ", head,
                               time(":window_end"), time("NULL")));
}

absl::Status Structure::RunAround(AroundQuery around, const Relation& made) {
  around.makes = made.sql();
  return RunQuery(attempt_, model_, around).status();
}

absl::StatusOr<database::Table> Structure::Describe() const {
  WL_ASSIGN(std::optional<database::Table> table,
            attempt_.warehouse.tables().Describe(relation_.sql()));
  if (!table) return Failed(fmt::format("`{}` has just been dropped", model_.table));
  return *std::move(table);
}

absl::Status Structure::MakeAnew(const std::function<absl::Status(Relation& made)>& finish) {
  if (model_.materialize == plan::Materialize::kView) {
    Sequence query = QueryOf(model_);
    WL_ASSIGN(const std::string filled, WithLiterals(attempt_, model_));
    return relation_.Replace(
        attempt_, Sort::kView, result_.columns, [&](const std::string& head, Relation& /*view*/) {
          const absl::Status made = attempt_.warehouse.Execute(head + filled, {}).status();
          if (!made.ok()) return AroundQuery{head}.Place(made, query);
          return attempt_.Ran({.sql = head + query.sql, .place = PlaceOf(query)});
        });
  }
  std::vector<database::Column> columns = result_.columns;
  if (model_.materialize == plan::Materialize::kHistory) {
    columns.insert(columns.end(), {{.name = "valid_from"}, {.name = "valid_to"}});
  }
  return relation_.Replace(attempt_, Sort::kTable, columns,
                           [&](const std::string& head, Relation& made) {
                             WL_TRY(RunAround(FirstRows(head), made));
                             return finish(made);
                           });
}

absl::StatusOr<bool> Structure::AddColumns(bool keep_rows) {
  const sql::Dialect& dialect = attempt_.warehouse.dialect();
  if (dialect.models()->add_column.empty() || relation_.sort() != Sort::kTable) return false;
  WL_ASSIGN(const database::Table table, Describe());
  // A query's `timestamptz` is a table's `timestamp with time zone`.
  const auto same = [](const database::Column& a, const database::Column& b) {
    return a.name == b.name &&
           (a.type == b.type || (a.oid != 0 && a.oid == b.oid && a.modifier == b.modifier));
  };
  if (!keep_rows &&
      (model_.materialize == plan::Materialize::kHistory ||
       std::ranges::mismatch(table.columns, result_.columns, same).in1 != table.columns.end())) {
    return false;
  }
  std::vector<std::string> statements;
  for (const database::Column& column : result_.columns) {
    const database::Column* old = table.Find(column.name);
    if (old != nullptr && !same(*old, column)) return false;
    if (old != nullptr) continue;
    statements.push_back(dialect.models()->add_column(
        relation_.sql(), sql::QuoteName(dialect, column.name), column.type));
  }
  for (const std::string& statement : statements) WL_TRY(RunWritten(attempt_, statement).status());
  return true;
}

absl::Status Structure::Widen() {
  const sql::Dialect& dialect = attempt_.warehouse.dialect();
  WL_ASSIGN(const database::Table table, Describe());
  std::vector<database::Column> columns = result_.columns;
  for (const database::Column& old : table.columns) {
    if (result_.Find(old.name) == nullptr) columns.push_back(old);
  }
  // The database chooses the types of a UNION, and its first part has no rows.
  std::vector<std::string> from_query;
  std::vector<std::string> from_table;
  for (const database::Column& column : columns) {
    const std::string name = sql::QuoteName(dialect, column.name);
    const database::Column* old = table.Find(column.name);
    from_query.push_back(result_.Find(column.name) != nullptr ? name : "NULL AS " + name);
    from_table.push_back(old != nullptr ? sql::QuoteName(dialect, old->name) : "NULL");
  }
  absl::Status status = relation_.Replace(
      attempt_, Sort::kTable, columns, [&](const std::string& head, Relation& made) {
        return RunAround(
            FromQuery(fmt::format("{}SELECT {} FROM ", head, fmt::join(from_query, ", ")),
                      fmt::format(" WHERE 1 = 0 UNION ALL SELECT {} FROM {}",
                                  fmt::join(from_table, ", "), relation_.sql())),
            made);
      });
  if (status.ok() || !DetailOf(status, Detail::kNext).empty()) return status;
  return With(
      Reworded(status, "the model's old rows do not fit its new columns: " + MessageOf(status)),
      Detail::kNext,
      fmt::format("cast the columns to their old types, or drop the old rows with `{}`",
                  Hint({"reset", attempt_.step.id})));
}

absl::Status Structure::AddIndexes() {
  const sql::Dialect& dialect = attempt_.warehouse.dialect();
  const sql::Fragment& create_index = dialect.cubes()->statements.create_index;
  if (create_index.empty()) return absl::OkStatus();
  std::set<std::vector<std::string>> keys = {model_.key};
  if (!model_.time_column.empty()) keys.insert(std::vector{model_.time_column});
  if (attempt_.step.rules && model_.materialize == plan::Materialize::kIncremental) {
    keys.insert(attempt_.step.rules->unique);
  }
  keys.erase(std::vector<std::string>());
  WL_ASSIGN(const database::Table table, Describe());
  for (const std::vector<std::string>& key : keys) {
    std::vector<std::string> parts;
    for (const std::string& name : key) {
      const database::Column* column = table.Find(name);
      if (column == nullptr) return absl::OkStatus();  // the check of its rows names the mistake
      const bool sized =
          column->kind == database::Kind::kText || column->kind == database::Kind::kBytes;
      const std::string quoted = sql::QuoteName(dialect, column->name);
      constexpr int kLongestPart = 191;
      parts.push_back(sized && (column->length < 0 || column->length > kLongestPart)
                          ? dialect.models()->long_index_part(quoted)
                          : quoted);
    }
    const std::string list = fmt::format("{}", fmt::join(parts, ", "));
    const std::string index = relation_.tag() + "_i" + HexSha256(list).substr(0, 8);
    Bindings names = relation_.names();
    names["index"] = index;
    WL_ASSIGN(const database::Rows found,
              attempt_.warehouse.Query(dialect.cubes()->catalog.index_columns(), names, 1));
    if (!found.values.empty()) continue;
    WL_TRY(RunWritten(attempt_, create_index(index, relation_.sql(), list)).status());
  }
  return absl::OkStatus();
}

}  // namespace windlass::loaders::model
