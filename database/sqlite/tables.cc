#include "database/sqlite/tables.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <array>
#include <limits>
#include <map>

#include "database/sqlite/writer.h"

namespace windlass::database::sqlite {
namespace {

// The first rules are SQLite's own for a column's affinity; the rest tell apart the types that
// it calls NUMERIC.
Kind KindOfDeclared(const std::string& type) {
  static constexpr std::array<std::pair<const char*, Kind>, 18> kRules = {{
      {"INTERVAL", Kind::kOther},
      {"INT", Kind::kInteger},
      {"CHAR", Kind::kText},
      {"CLOB", Kind::kText},
      {"TEXT", Kind::kText},
      {"BLOB", Kind::kBytes},
      {"REAL", Kind::kFloat},
      {"FLOA", Kind::kFloat},
      {"DOUB", Kind::kFloat},
      {"BOOL", Kind::kBoolean},
      {"DATETIME", Kind::kTimestamp},
      {"TIMESTAMP", Kind::kTimestamp},
      {"DATE", Kind::kDate},
      {"TIME", Kind::kTime},
      {"JSON", Kind::kJson},
      {"UUID", Kind::kUuid},
      {"NUM", Kind::kDecimal},
      {"DEC", Kind::kDecimal},
  }};
  const std::string upper = absl::AsciiStrToUpper(type);
  if (upper.empty() || upper == "ANY") return Kind::kAny;
  if (upper == "BYTEA" || absl::StrContains(upper, "BINARY")) return Kind::kBytes;
  for (const auto& [word, kind] : kRules) {
    if (absl::StrContains(upper, word)) return kind;
  }
  return Kind::kOther;
}

std::string TextAt(sqlite3_stmt* statement, int column) {
  const unsigned char* text = sqlite3_column_text(statement, column);
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

class StatementReader : public RowReader {
 public:
  StatementReader(Session& session, Prepared statement)
      : session_(session), statement_(std::move(statement)) {
    for (int i = 0; i < sqlite3_column_count(statement_.get()); ++i) {
      const char* declared = sqlite3_column_decltype(statement_.get(), i);
      const std::string type = declared == nullptr ? "" : declared;
      columns_.push_back({sqlite3_column_name(statement_.get(), i), type, KindOfDeclared(type)});
    }
  }

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    sqlite3_stmt* statement = statement_.get();
    WL_ASSIGN(const bool found, session_.Step(statement));
    if (!found) return false;
    int column = 0;
    for (Value& value : row) value = ValueOf(sqlite3_column_value(statement, column++));
    return true;
  }

 private:
  static Value ValueOf(sqlite3_value* value) {
    const auto view = [value](const void* bytes) {
      return std::string_view(static_cast<const char*>(bytes), sqlite3_value_bytes(value));
    };
    switch (sqlite3_value_type(value)) {
      case SQLITE_INTEGER:
        return Value::Integer(sqlite3_value_int64(value));
      case SQLITE_FLOAT:
        return Value::Float(sqlite3_value_double(value));
      case SQLITE_TEXT:
        return Value::Text(view(sqlite3_value_text(value)));
      case SQLITE_BLOB:
        return Value::Bytes(view(sqlite3_value_blob(value)));
      default:
        return {};
    }
  }

  Session& session_;
  Prepared statement_;
  std::vector<Column> columns_;
};

class SqliteTables : public Tables {
 public:
  explicit SqliteTables(Session& session) : session_(session) {}

  absl::StatusOr<std::vector<Table>> List() override {
    std::vector<Table> tables;
    WL_TRY(EachRow(
        "SELECT schema, name, type FROM pragma_table_list WHERE schema = 'main' AND type <> "
        "'shadow' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'windlass_*' ORDER BY name",
        [&](sqlite3_stmt* row) { tables.push_back(TableAt(row)); }));
    return tables;
  }

  absl::StatusOr<std::optional<Table>> Describe(std::string_view written) override {
    WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
    std::optional<Table> table;
    WL_TRY(EachRow(fmt::format("PRAGMA table_list({})", Quote(name.name)), [&](sqlite3_stmt* row) {
      const std::string schema = TextAt(row, 0);
      if (name.schema.empty() ? !table || schema == "temp"
                              : absl::EqualsIgnoreCase(schema, name.schema)) {
        table = TableAt(row);
      }
    }));
    if (table) {
      WL_TRY(ReadColumns(*table));
      WL_TRY(ReadUniqueKeys(*table));
    }
    return table;
  }

  std::string TypeFor(const Column& column, bool /*in_key*/) const override {
    switch (column.kind) {
      case Kind::kAny:
        return "";
      case Kind::kBoolean:
        return "BOOLEAN";
      case Kind::kInteger:
        // Not INTEGER, which in a key would make the column the rowid, closed to other values.
        return column.is_unsigned && column.bits == 64 ? "TEXT" : "BIGINT";
      case Kind::kDecimal:
        if (column.precision >= 0) {
          return column.precision <= std::numeric_limits<double>::digits10 ? "NUMERIC" : "TEXT";
        }
        // Only SQLite's own decimals are known to fit its numbers.
        return column.oid == 0 ? "NUMERIC" : "TEXT";
      case Kind::kFloat:
        return "REAL";
      case Kind::kBytes:
        return "BLOB";
      case Kind::kDate:
        return "DATE";
      case Kind::kTime:
        return "TIME";
      case Kind::kTimestamp:
      case Kind::kInstant:
        return "TIMESTAMP";
      default:
        return "TEXT";
    }
  }

  absl::Status Define(const std::string& sql) override { return session_.Run(sql); }

  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override {
    WL_ASSIGN(Prepared statement, session_.Prepare(sql, bindings));
    return std::make_unique<StatementReader>(session_, std::move(statement));
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override {
    return MakeWriter(session_, *this, table, columns, key);
  }

 private:
  absl::Status EachRow(const std::string& sql, const std::function<void(sqlite3_stmt*)>& take) {
    WL_ASSIGN(const Prepared statement, session_.Prepare(sql));
    while (true) {
      WL_ASSIGN(const bool found, session_.Step(statement.get()));
      if (!found) return absl::OkStatus();
      take(statement.get());
    }
  }

  std::string Pragma(const Table& table, const char* pragma, const std::string& of) const {
    return fmt::format("PRAGMA {}.{}({})", Quote(table.schema), pragma, Quote(of));
  }

  Table TableAt(sqlite3_stmt* row) const {
    Table table{TextAt(row, 0), TextAt(row, 1), Quote(TextAt(row, 1)), TextAt(row, 2) == "view"};
    if (table.schema == "main") return table;
    table.sql = Quote(table.schema) + "." + table.sql;
    if (table.schema != "temp") table.not_atomic = "it is in an attached file, which commits apart";
    return table;
  }

  absl::Status ReadColumns(Table& table) {
    std::map<int, std::string> key;
    WL_TRY(EachRow(Pragma(table, "table_xinfo", table.name), [&](sqlite3_stmt* row) {
      const int hidden = sqlite3_column_int(row, 6);
      if (hidden == 1) return;
      table.columns.push_back({TextAt(row, 1), TextAt(row, 2), KindOfDeclared(TextAt(row, 2)),
                               sqlite3_column_int(row, 3) == 0,
                               sqlite3_column_type(row, 4) != SQLITE_NULL, hidden > 1});
      if (const int place = sqlite3_column_int(row, 5)) key[place] = TextAt(row, 1);
    }));
    for (const auto& [place, name] : key) table.primary_key.push_back(name);
    for (Column& column : table.columns) {
      column.has_default |= key.size() == 1 && column.name == table.primary_key[0] &&
                            absl::EqualsIgnoreCase(column.type, "INTEGER");
    }
    return absl::OkStatus();
  }

  absl::Status ReadUniqueKeys(Table& table) {
    if (!table.primary_key.empty()) table.unique_keys.push_back(table.primary_key);
    std::vector<std::string> indexes;
    WL_TRY(EachRow(Pragma(table, "index_list", table.name), [&](sqlite3_stmt* row) {
      const bool unique = sqlite3_column_int(row, 2) != 0;
      const bool partial = sqlite3_column_int(row, 4) != 0;
      if (unique && !partial && TextAt(row, 3) != "pk") indexes.push_back(TextAt(row, 1));
    }));
    for (const std::string& index : indexes) {
      std::vector<std::string> names;
      bool plain = true;
      WL_TRY(EachRow(Pragma(table, "index_info", index), [&](sqlite3_stmt* row) {
        plain &= sqlite3_column_int(row, 1) >= 0;
        names.push_back(TextAt(row, 2));
      }));
      if (plain) table.unique_keys.push_back(std::move(names));
    }
    return absl::OkStatus();
  }

  Session& session_;
};

}  // namespace

std::unique_ptr<Tables> MakeTables(Session& session) {
  return std::make_unique<SqliteTables>(session);
}

}  // namespace windlass::database::sqlite
