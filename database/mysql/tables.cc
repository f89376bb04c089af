#include "database/mysql/tables.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <map>

#include "base/sha256.h"
#include "database/mysql/receipts.h"
#include "database/mysql/session_settings.h"
#include "database/mysql/types.h"
#include "database/mysql/writer.h"
#include "database/value_text.h"

namespace windlass::database::mysql {
namespace {

std::int64_t LimitIn(const Scalar& value) { return ParseInteger(FormatScalar(value)).value_or(-1); }

// From a row of the query in Describe.
Column DescribedColumn(const std::vector<Scalar>& row) {
  const std::string extra = FormatScalar(row[4]);
  Column column{FormatScalar(row[0]),
                FormatScalar(row[1]),
                Kind::kOther,
                FormatScalar(row[2]) == "YES",
                LimitIn(row[3]) == 1 || absl::StrContains(extra, "auto_increment"),
                absl::StrContains(extra, " GENERATED")};
  ClassifyType(column);
  if (column.type.ends_with("text") || column.type.ends_with("blob"))
    column.length = LimitIn(row[5]);
  return column;
}

}  // namespace

std::optional<Table> PickTable(const std::vector<Table>& tables, const sql::TableName& name) {
  for (const bool exactly : {true, false}) {
    const auto same = [exactly](const std::string& a, const std::string& b) {
      return exactly ? a == b : absl::EqualsIgnoreCase(a, b);
    };
    std::vector<const Table*> found;
    for (const Table& table : tables) {
      if (same(table.name, name.name) && (name.schema.empty() || same(table.schema, name.schema))) {
        found.push_back(&table);
      }
    }
    if (found.size() == 1) return *found[0];
  }
  return std::nullopt;
}

std::string MySqlTables::Quote(std::string_view identifier) const {
  return sql::QuoteWith('`', identifier);
}

absl::StatusOr<std::vector<Table>> MySqlTables::List() {
  return Select(transport_.server().database, "left(table_name, 9) <> ?", "windlass_");
}

absl::StatusOr<std::optional<Table>> MySqlTables::Find(std::string_view written) {
  WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
  const std::string& schema = name.schema.empty() ? transport_.server().database : name.schema;
  // Given one name, the server opens that table alone.
  WL_ASSIGN(std::vector<Table> tables, Select(schema, "table_name = ?", name.name));
  if (tables.empty()) {
    WL_ASSIGN(tables, Select(schema, "lower(table_name) = lower(?)", name.name));
  }
  return PickTable(tables, name);
}

absl::StatusOr<std::optional<Table>> MySqlTables::Describe(std::string_view written) {
  WL_ASSIGN(std::optional<Table> table, Find(written));
  if (!table) return table;
  WL_ASSIGN(
      const Rows columns,
      transport_.Query("SELECT column_name, column_type, is_nullable, column_default IS NOT NULL, "
                       "extra, character_maximum_length "
                       "FROM information_schema.columns WHERE table_schema = ? AND table_name = ? "
                       "ORDER BY ordinal_position",
                       {table->schema, table->name}));
  for (const std::vector<Scalar>& row : columns.values)
    table->columns.push_back(DescribedColumn(row));
  WL_TRY(ReadUniqueKeys(*table));
  if (table->view || transport_.settings().role == Role::kSource) return table;
  // A user whose rights are on columns may not see this, and gets no advice on their types.
  const absl::StatusOr<Rows> creation = transport_.Query("SHOW CREATE TABLE " + table->sql);
  if (NumberOf(creation.status()) == 1142) return table;
  WL_TRY(creation.status());
  ReadAttributes(FormatScalar(creation->values.at(0).at(1)), *table);
  return table;
}

std::string MySqlTables::TypeFor(const Column& column, bool in_key) const {
  const std::string type = TypeHolding(column, in_key);
  return type.empty() ? ExactText(transport_, in_key) : type;
}

std::string MySqlTables::Retype(const Table& table, const Column& column,
                                const Column& wider) const {
  return RetypeSql(table, column, wider);
}

// DDL runs on a connection of its own, since it would commit this one's transaction. A mark is
// committed before it, and removed in the step's transaction: so a later attempt knows that what
// exists is this statement's own work.
absl::Status MySqlTables::Define(const std::string& sql) {
  Settings settings = transport_.settings();
  settings.lock_timeout = std::min(settings.lock_timeout, 5 * kSecond);
  WL_ASSIGN(const std::unique_ptr<Transport> aside, transport_.OpenAnother(settings));
  // The server's default engine may be one without transactions.
  WL_TRY(aside->Run("SET SESSION default_storage_engine = InnoDB").status());
  const std::string marks = OwnTable(transport_, "windlass_definitions");
  const std::vector<Scalar> mark = {HexSha256(settings.plan + "\n" + sql)};
  const std::string unmark = fmt::format("DELETE FROM {} WHERE digest = ?", marks);
  WL_ASSIGN(const std::int64_t fresh,
            aside->Run(fmt::format("INSERT IGNORE INTO {} VALUES (?)", marks), mark));

  absl::Status status = aside->Run(sql).status();
  const int code = NumberOf(status);
  const bool exists = code == 1050 || code == 1060 || code == 1061;
  if (status.ok() || (exists && fresh == 0)) return transport_.Run(unmark, mark).status();
  if (exists) WL_TRY(aside->Run(unmark, mark).status());
  if (code != 1205) return status;
  return With(
      status, Detail::kNext,
      "run the statement by hand: DDL cannot join the step's transaction, and waits for every "
      "transaction that has used the table, the step's own too");
}

absl::StatusOr<std::unique_ptr<RowReader>> MySqlTables::Read(std::string_view sql,
                                                             const Bindings& bindings) {
  WL_ASSIGN(sql::BoundSql query, Bind(sql, bindings));
  WL_ASSIGN(std::unique_ptr<RowReader> reader, transport_.Read(std::move(query)));
  WL_TRY(RefuseZonedColumns(transport_, sql, reader->columns()));
  return reader;
}

absl::StatusOr<std::unique_ptr<RowWriter>> MySqlTables::Write(const Table& table,
                                                              std::vector<Column> columns,
                                                              std::vector<size_t> key) {
  WL_TRY(RefuseZonedColumns(transport_, "", columns));
  return MakeWriter(transport_, *this, table, columns, key);
}

absl::StatusOr<std::unique_ptr<RowWriter>> MySqlTables::WriteNewest(
    const Table& table, const std::vector<Column>& columns, const std::vector<size_t>& key,
    size_t newest) {
  WL_TRY(RefuseZonedColumns(transport_, "", columns));
  return MakeWriter(transport_, *this, table, columns, key, newest);
}

bool MySqlTables::CanPassOver(const absl::Status& error) const { return BlamesRow(error); }

absl::StatusOr<std::vector<Table>> MySqlTables::Select(const std::string& schema,
                                                       const char* condition,
                                                       const std::string& value) {
  WL_ASSIGN(
      const Rows rows,
      transport_.Query(
          fmt::format("SELECT table_schema, table_name, table_type, t.engine, transactions "
                      "FROM information_schema.tables AS t LEFT JOIN information_schema.engines "
                      "AS e ON e.engine = t.engine WHERE table_schema = ? AND {} ORDER BY 2",
                      condition),
          {schema, value}));
  std::vector<Table> tables;
  for (const std::vector<Scalar>& row : rows.values) {
    Table& table = tables.emplace_back(Table{FormatScalar(row[0]), FormatScalar(row[1])});
    table.sql = (table.schema == transport_.server().database ? "" : Quote(table.schema) + ".") +
                Quote(table.name);
    table.view = FormatScalar(row[2]) == "VIEW";
    if (!table.view && FormatScalar(row[4]) != "YES") {
      table.not_atomic =
          fmt::format("its engine, {}, cannot roll back as InnoDB can", FormatScalar(row[3]));
    }
  }
  return tables;
}

// A unique index on a prefix or an expression is listed with an empty name for that part.
absl::Status MySqlTables::ReadUniqueKeys(Table& table) {
  WL_ASSIGN(const Rows rows,
            transport_.Query("SELECT index_name, column_name, sub_part IS NULL "
                             "FROM information_schema.statistics WHERE table_schema = ? "
                             "AND table_name = ? AND non_unique = 0 ORDER BY seq_in_index",
                             {table.schema, table.name}));
  std::map<std::string, std::vector<std::string>> indexes;
  for (const std::vector<Scalar>& row : rows.values) {
    indexes[FormatScalar(row[0])].push_back(LimitIn(row[2]) == 1 ? FormatScalar(row[1]) : "");
    if (FormatScalar(row[0]) == "PRIMARY") table.primary_key.push_back(FormatScalar(row[1]));
  }
  for (auto& [name, columns] : indexes) table.unique_keys.push_back(std::move(columns));
  return absl::OkStatus();
}

}  // namespace windlass::database::mysql
