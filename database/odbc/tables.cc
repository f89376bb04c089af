#include "database/odbc/tables.h"

#include <map>

#include "database/mysql/tables.h"
#include "database/odbc/cursor.h"
#include "database/value_text.h"

namespace windlass::database::odbc {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

// The first `width` columns of what a catalog function returns.
absl::StatusOr<TextRows> AskCatalog(Link& link, size_t width,
                                    const std::function<SQLRETURN(SQLHSTMT)>& ask) {
  WL_ASSIGN(Handle statement, link.NewStatement());
  WL_TRY(link.Watched(statement.get(), [&] { return ask(statement.get()); }));
  Cursor cursor(link, std::move(statement), std::vector<Column>(width, {.kind = Kind::kText}));
  TextRows rows;
  std::vector<Value> row(width);
  while (true) {
    WL_ASSIGN(const bool found, cursor.Next(row));
    if (!found) return rows;
    std::vector<std::string>& texts = rows.emplace_back();
    for (const Value& value : row) texts.emplace_back(value.text);
  }
}

SQLCHAR* CatalogName(std::string& name) {
  return name.empty() ? nullptr : reinterpret_cast<SQLCHAR*>(name.data());
}

}  // namespace

std::string SourceTables::Quote(std::string_view identifier) const {
  return sql::QuoteName(link_.dialect(), identifier);
}

absl::StatusOr<std::vector<Table>> SourceTables::List() {
  std::string types = "TABLE,VIEW";
  WL_ASSIGN(const TextRows rows, AskCatalog(link_, 4, [&](SQLHSTMT statement) {
              return SQLTables(statement, nullptr, 0, nullptr, 0, nullptr, 0, CatalogName(types),
                               SQL_NTS);
            }));
  std::vector<Table> tables;
  for (const std::vector<std::string>& row : rows) {
    if (row[2].starts_with("windlass_")) continue;
    tables.push_back({row[1], row[2], (row[1].empty() ? "" : Quote(row[1]) + ".") + Quote(row[2]),
                      row[3] == "VIEW"});
  }
  return tables;
}

absl::StatusOr<std::optional<Table>> SourceTables::Describe(std::string_view written) {
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
  WL_ASSIGN(const std::vector<Table> tables, List());
  std::optional<Table> table = mysql::PickTable(tables, name);
  if (!table) return table;
  WL_ASSIGN(const auto reader, Read("SELECT * FROM " + table->sql, {}));
  table->columns = reader->columns();
  WL_ASSIGN(const TextRows rows, AskCatalog(link_, 5, [&](SQLHSTMT statement) {
              return SQLPrimaryKeys(statement, nullptr, 0, CatalogName(table->schema),
                                    table->schema.empty() ? 0 : SQL_NTS, CatalogName(table->name),
                                    SQL_NTS);
            }));
  std::map<std::int64_t, std::string> key;
  for (const std::vector<std::string>& row : rows) key[ParseInteger(row[4]).value_or(0)] = row[3];
  for (const auto& [place, column] : key) table->primary_key.push_back(column);
  if (!key.empty()) table->unique_keys.push_back(table->primary_key);
  return table;
}

std::string SourceTables::TypeFor(const Column& column, bool /*in_key*/) const {
  return column.type;
}

absl::Status SourceTables::Define(const std::string& /*sql*/) { return OnlyASource(); }

absl::StatusOr<std::unique_ptr<RowReader>> SourceTables::Read(std::string_view sql,
                                                              const Bindings& bindings) {
  WL_ASSIGN(sql::BoundSql query,
            sql::Bind(link_.dialect(), sql::Placeholders::kQuestionMarks, sql, bindings));
  return link_.Read(std::move(query));
}

absl::StatusOr<std::unique_ptr<RowWriter>> SourceTables::Write(const Table& /*table*/,
                                                               std::vector<Column> /*columns*/,
                                                               std::vector<size_t> /*key*/) {
  return OnlyASource();
}

}  // namespace windlass::database::odbc
