#include "database/duckdb/tables.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <utility>

#include "database/duckdb/json.h"
#include "database/duckdb/reader.h"
#include "database/duckdb/remake.h"
#include "database/duckdb/types.h"
#include "database/duckdb/writer.h"
#include "sql/dialects/dialects.h"
#include "sql/effects/mentions.h"

namespace windlass::database::duckdb {
namespace {

// The tokens of each item in the first parentheses of a CREATE statement as DuckDB prints it. What
// stands in further parentheses is left out.
std::vector<std::vector<sql::Token>> ItemsOf(std::string_view create) {
  std::vector<std::vector<sql::Token>> items(1);
  sql::Scanner scanner(sql::DuckDb(), create);
  int depth = 0;
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.IsAny({")", "]"}) && --depth == 0) break;
    if (depth == 1) token.Is(",") ? void(items.emplace_back()) : items.back().push_back(token);
    if (token.IsAny({"(", "["})) ++depth;
  }
  return items;
}

class DuckDbTables final : public Tables {
 public:
  DuckDbTables(Connection& connection, Session& session)
      : connection_(connection), session_(session) {}

  absl::StatusOr<std::vector<Table>> List() override {
    WL_ASSIGN(const Rows rows, Relations("NOT temporary AND NOT prefix(name, 'windlass_')", {}));
    std::vector<Table> tables;
    tables.reserve(rows.values.size());
    for (const std::vector<Scalar>& row : rows.values) tables.push_back(TableAt(row));
    return tables;
  }

  absl::StatusOr<std::optional<Table>> Describe(std::string_view written) override {
    WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
    WL_ASSIGN(const Rows rows,
              Relations("name = :name COLLATE NOCASE AND CASE WHEN temporary THEN lower(:schema) "
                        "IN ('', 'temp') ELSE schema_name = coalesce(nullif(:schema, ''), "
                        "current_schema()) COLLATE NOCASE END",
                        {{"schema", name.schema}, {"name", name.name}}));
    // NOCASE also folds letters that DuckDB keeps apart in names.
    const auto row = std::ranges::find_if(rows.values, [&name](const std::vector<Scalar>& found) {
      return absl::EqualsIgnoreCase(FormatScalar(found[1]), name.name);
    });
    if (row == rows.values.end()) return std::optional<Table>();
    Table table = TableAt(*row);
    WL_ASSIGN(const auto reader, Read("SELECT * FROM " + table.sql, {}));
    table.columns = reader->columns();
    if (table.view) return std::optional(std::move(table));
    ReadDefinitions(FormatScalar((*row)[4]), table);
    WL_TRY(ReadKeys((*row)[5], table));
    return std::optional(std::move(table));
  }

  std::string TypeFor(const Column& column, bool /*in_key*/) const override {
    return TypeHolding(column);
  }

  // DuckDB changes no type in a key.
  std::string Retype(const Table& table, const Column& column, const Column& wider) const override {
    if (table.InUniqueKey(column) || column.kind == Kind::kOther || column.kind == Kind::kJson)
      return "";
    const std::string name = Quote(column.name);
    std::string sql =
        fmt::format("ALTER TABLE {} ALTER {} TYPE {}", table.sql, name, TypeHolding(wider));
    // The statement's own session may have any time zone, and would make 0.1 into 0.10000000149.
    if (column.kind == Kind::kDate && wider.kind == Kind::kInstant) {
      sql += fmt::format(" USING {}::TIMESTAMP AT TIME ZONE {}", name,
                         sql::QuoteWith('\'', session_.settings().timezone));
    } else if (column.kind == Kind::kFloat) {
      sql += fmt::format(" USING {}::VARCHAR::DOUBLE", name);
    }
    return sql;
  }

  absl::Status Define(const std::string& sql) override {
    for (const sql::Mention& table :
         sql::FindMentions(sql::DuckDb(), sql, sql::Text::kStatement, {}).list) {
      if (sql.starts_with("ALTER") && session_.HasRewritten(table.name.name)) {
        WL_TRY(MakeAlterable(sql::WriteTableName(table.name)));
      }
    }
    return session_.Execute(sql).status();
  }

  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override {
    WL_ASSIGN(Prepared prepared, session_.Prepare(sql, bindings));
    if (prepared.statement == nullptr) return Failed("the query is empty");
    return MakeReader(session_, std::move(prepared));
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override {
    return MakeWriter(session_, *this, table, std::move(columns), key);
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> WriteNewest(const Table& table,
                                                         const std::vector<Column>& columns,
                                                         const std::vector<size_t>& key,
                                                         size_t newest) override {
    return MakeWriter(session_, *this, table, columns, key, newest);
  }

 private:
  // A table that the open transaction has made can always be altered.
  absl::Status MakeAlterable(const std::string& written) {
    WL_ASSIGN(std::optional<Table> table, Describe(written));
    if (!table) return absl::OkStatus();
    WL_ASSIGN(const Rows found, Relations("schema_name = :schema AND name = :name",
                                          {{"schema", table->schema}, {"name", table->name}}));
    std::erase_if(table->columns, [](const Column& column) { return column.generated; });
    const std::string create = FormatScalar(found.values.at(0)[4]);
    return Remake(connection_, *table, [&](const std::string& old) {
      WL_TRY(session_.Execute(create).status());
      return session_
          .Execute(fmt::format("INSERT INTO {0} ({1}) SELECT {1} FROM {2}", table->sql,
                               ColumnLists(*this, table->columns, {}).All(), old))
          .status();
    });
  }

  // Schema, name, whether it is a view, whether it needs no schema, its CREATE statement, its id.
  absl::StatusOr<Rows> Relations(std::string_view condition, const Bindings& bindings) {
    return session_.Query(
        fmt::format(
            "SELECT if(temporary, 'temp', schema_name), name, is_view, "
            "temporary OR schema_name = current_schema(), sql, id FROM ("
            "SELECT database_name, schema_name, table_name AS name, temporary, false AS is_view, "
            "sql, table_oid AS id FROM duckdb_tables() UNION ALL "
            "SELECT database_name, schema_name, view_name, temporary, true, '', view_oid "
            "FROM duckdb_views() WHERE NOT internal) "
            "WHERE (temporary OR database_name = current_database()) AND {} "
            "ORDER BY temporary DESC, schema_name, name",
            condition),
        bindings);
  }

  Table TableAt(const std::vector<Scalar>& row) const {
    Table table{FormatScalar(row[0]), FormatScalar(row[1])};
    table.sql = (row[3] == Scalar(true) ? "" : Quote(table.schema) + ".") + Quote(table.name);
    table.view = row[2] == Scalar(true);
    return table;
  }

  // Only the statement tells a generated column from one with a default.
  static void ReadDefinitions(const std::string& create, Table& table) {
    const std::vector<std::vector<sql::Token>> items = ItemsOf(create);
    for (size_t i = 0; i < table.columns.size() && i < items.size(); ++i) {
      for (size_t at = 1; at < items[i].size(); ++at) {
        table.columns[i].has_default |= items[i][at].Is("default");
        table.columns[i].generated |= items[i][at].Is("always") && items[i][at - 1].Is("generated");
      }
    }
  }

  absl::Status ReadKeys(const Scalar& id, Table& table) {
    WL_ASSIGN(const Rows rows,
              session_.Query("SELECT constraint_type, constraint_column_names FROM "
                             "duckdb_constraints() WHERE table_oid = :id UNION ALL SELECT 'INDEX', "
                             "[sql] FROM duckdb_indexes() WHERE table_oid = :id AND is_unique",
                             {{"id", id}}));
    for (const std::vector<Scalar>& row : rows.values) {
      const std::string type = FormatScalar(row[0]);
      const std::string list = FormatScalar(row[1]);
      std::vector<std::string> names;
      for (const std::string_view name : SplitJson(list)) names.push_back(TextOfJson(name));
      if (type == "INDEX") names = IndexedColumns(names[0], table);
      for (Column& column : table.columns) {
        if (type == "NOT NULL" && column.name == names[0]) column.nullable = false;
      }
      if (type == "PRIMARY KEY") table.primary_key = names;
      if ((type == "PRIMARY KEY" || type == "UNIQUE" || type == "INDEX") && !names.empty()) {
        table.unique_keys.push_back(std::move(names));
      }
    }
    return absl::OkStatus();
  }

  // Empty if one is an expression.
  static std::vector<std::string> IndexedColumns(const std::string& create, const Table& table) {
    std::vector<std::string> names;
    for (const std::vector<sql::Token>& item : ItemsOf(create)) {
      const Column* column = item.size() == 1 ? table.Find(sql::NameIn(item[0])) : nullptr;
      if (column == nullptr) return {};
      names.push_back(column->name);
    }
    return names;
  }

  Connection& connection_;
  Session& session_;
};

}  // namespace

std::unique_ptr<Tables> MakeTables(Connection& connection, Session& session) {
  return std::make_unique<DuckDbTables>(connection, session);
}

}  // namespace windlass::database::duckdb
