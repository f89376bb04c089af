#include "database/sqlite/tables.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include "database/errors.h"
#include "database/sqlite/writer.h"

namespace windlass::database::sqlite {
namespace {

// By SQLite's own rules, which look for these letters anywhere in a type's name.
Affinity AffinityOf(const std::string& upper) {
  const auto has = [&upper](const char* letters) { return absl::StrContains(upper, letters); };
  if (has("INT")) return Affinity::kNumeric;
  if (has("CHAR") || has("CLOB") || has("TEXT")) return Affinity::kText;
  if (has("BLOB") || upper.empty()) return Affinity::kNone;
  return has("REAL") || has("FLOA") || has("DOUB") ? Affinity::kReal : Affinity::kNumeric;
}

// What the type's name means to people, for whom POINT is no integer, nor ENUM a number.
Kind KindOfDeclared(const std::string& upper, Affinity affinity) {
  static constexpr auto kWords = std::to_array<std::pair<std::string_view, Kind>>({
      {"ANY", Kind::kAny},           {"BIGINT", Kind::kInteger},
      {"BINARY", Kind::kBytes},      {"BOOL", Kind::kBoolean},
      {"BOOLEAN", Kind::kBoolean},   {"BYTEA", Kind::kBytes},
      {"DATE", Kind::kDate},         {"DEC", Kind::kDecimal},
      {"DECIMAL", Kind::kDecimal},   {"FLOATING", Kind::kFloat},
      {"INT", Kind::kInteger},       {"INTEGER", Kind::kInteger},
      {"JSON", Kind::kJson},         {"JSONB", Kind::kJson},
      {"LONGINT", Kind::kInteger},   {"LONGVARBINARY", Kind::kBytes},
      {"MEDIUMINT", Kind::kInteger}, {"NUM", Kind::kDecimal},
      {"NUMBER", Kind::kDecimal},    {"NUMERIC", Kind::kDecimal},
      {"SMALLINT", Kind::kInteger},  {"TIME", Kind::kTime},
      {"TINYINT", Kind::kInteger},   {"UINT", Kind::kInteger},
      {"UUID", Kind::kUuid},         {"VARBINARY", Kind::kBytes},
  });
  if (affinity == Affinity::kText) return Kind::kText;
  if (affinity == Affinity::kNone) return upper.empty() ? Kind::kAny : Kind::kBytes;
  if (upper.ends_with(']') || upper.ends_with(" ARRAY")) return Kind::kOther;
  if (affinity == Affinity::kReal) return Kind::kFloat;
  if (absl::StrContains(upper, "DATETIME") || absl::StrContains(upper, "TIMESTAMP")) {
    return Kind::kTimestamp;
  }
  if (absl::StrContains(upper, "WITH TIME ZONE")) return Kind::kOther;
  for (const absl::string_view word : absl::StrSplit(upper, absl::ByAnyChar(" \t\n_(0123456789"))) {
    for (const auto& [name, kind] : kWords) {
      if (name == ToStd(word)) return kind;
    }
  }
  return Kind::kOther;
}

Column DeclaredColumn(std::string name, std::string type) {
  const std::string upper = absl::AsciiStrToUpper(type);
  const Affinity affinity = AffinityOf(upper);
  return {.name = std::move(name),
          .type = std::move(type),
          .kind = KindOfDeclared(upper, affinity),
          .affinity = affinity};
}

std::string TextAt(sqlite3_stmt* statement, int column) {
  const unsigned char* text = sqlite3_column_text(statement, column);
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

std::vector<Column> ColumnsOf(sqlite3_stmt* statement) {
  std::vector<Column> columns;
  for (int i = 0; i < sqlite3_column_count(statement); ++i) {
    const char* declared = sqlite3_column_decltype(statement, i);
    columns.push_back(
        DeclaredColumn(sqlite3_column_name(statement, i), declared == nullptr ? "" : declared));
  }
  return columns;
}

class StatementReader : public RowReader {
 public:
  StatementReader(Database& db, Prepared statement)
      : db_(db), statement_(std::move(statement)), columns_(ColumnsOf(statement_.get())) {}

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    sqlite3_stmt* statement = statement_.get();
    WL_ASSIGN(const bool found, db_.Step(statement));
    if (!found) return false;
    // The first step compiles the statement again if the schema has changed.
    if (!std::exchange(started_, true)) WL_TRY(CheckSameColumns(columns_, ColumnsOf(statement)));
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

  Database& db_;
  Prepared statement_;
  std::vector<Column> columns_;
  bool started_ = false;
};

class SqliteTables : public Tables {
 public:
  explicit SqliteTables(Database& db) : db_(db) {}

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
    bool strict = false;
    WL_TRY(EachRow(fmt::format("PRAGMA table_list({})", Quote(name.name)), [&](sqlite3_stmt* row) {
      const std::string schema = TextAt(row, 0);
      if (name.schema.empty() ? !table || schema == "temp"
                              : absl::EqualsIgnoreCase(schema, name.schema)) {
        table = TableAt(row);
        strict = sqlite3_column_int(row, 5) != 0;
      }
    }));
    if (table) {
      WL_TRY(ReadColumns(*table, strict));
      WL_TRY(ReadUniqueKeys(*table));
    }
    return table;
  }

  std::string TypeFor(const Column& column, bool /*in_key*/) const override {
    switch (column.kind) {
      case Kind::kAny:
        return "";
      case Kind::kBoolean:
        return column.bits == 8 ? "BIGINT" : "BOOLEAN";  // MariaDB's is a small integer
      case Kind::kInteger:
        // Not INTEGER, which in a key would make the column the rowid, closed to other values.
        return column.is_unsigned && column.bits == 64 ? "TEXT" : "BIGINT";
      case Kind::kDecimal:
        if (column.precision >= 0) {
          return column.precision <= std::numeric_limits<double>::digits10 ? "NUMERIC" : "TEXT";
        }
        // Only SQLite's own decimals are known to fit its numbers.
        return column.affinity == Affinity::kNumeric ? "NUMERIC" : "TEXT";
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

  // SQLite changes no column's type, but it can put a new column in the place of one that nothing
  // else names. Only quote() prints every digit of a float.
  std::string Retype(const Table& table, const Column& column, const Column& wider) const override {
    if (table.InUniqueKey(column) || column.has_default || !column.nullable) return "";
    return fmt::format(
        "ALTER TABLE {0} ADD windlass_new {2}; UPDATE {0} SET windlass_new = iif(typeof({1}) = "
        "'real', quote({1}), {1}); ALTER TABLE {0} DROP {1}; ALTER TABLE {0} RENAME windlass_new "
        "TO {1}",
        table.sql, Quote(column.name), TypeFor(wider, false));
  }

  absl::Status Define(const std::string& sql) override { return db_.Run(sql); }

  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override {
    // SQLite notices another program's ALTER TABLE only when a statement runs.
    WL_TRY(db_.Run("SELECT 1 FROM main.sqlite_schema LIMIT 0"));
    WL_ASSIGN(Prepared statement, db_.Prepare(sql, bindings));
    return std::make_unique<StatementReader>(db_, std::move(statement));
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override {
    return MakeWriter(db_, *this, table, columns, key);
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> WriteNewest(const Table& table,
                                                         const std::vector<Column>& columns,
                                                         const std::vector<size_t>& key,
                                                         size_t newest) override {
    return MakeWriter(db_, *this, table, columns, key, newest);
  }

  bool has_savepoints() const override { return true; }
  bool CanPassOver(const absl::Status& error) const override {
    const std::string code = DetailOf(error, Detail::kCode);
    return code.starts_with("SQLITE_CONSTRAINT") && db_.in_transaction();
  }

 private:
  absl::Status EachRow(const std::string& sql, const std::function<void(sqlite3_stmt*)>& take) {
    const absl::Cleanup restore = [this, was = db_.describing()] { db_.SetDescribing(was); };
    db_.SetDescribing(true);
    WL_ASSIGN(const Prepared statement, db_.Prepare(sql));
    while (true) {
      WL_ASSIGN(const bool found, db_.Step(statement.get()));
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

  absl::Status ReadColumns(Table& table, bool strict) {
    std::map<int, std::string> key;
    WL_TRY(EachRow(Pragma(table, "table_xinfo", table.name), [&](sqlite3_stmt* row) {
      const int hidden = sqlite3_column_int(row, 6);
      if (hidden == 1) return;
      Column& column = table.columns.emplace_back(DeclaredColumn(TextAt(row, 1), TextAt(row, 2)));
      column.nullable = sqlite3_column_int(row, 3) == 0;
      column.has_default = sqlite3_column_type(row, 4) != SQLITE_NULL;
      column.generated = hidden > 1;
      if (strict && column.kind == Kind::kAny) column.affinity = Affinity::kNone;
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

  Database& db_;
};

}  // namespace

std::unique_ptr<Tables> MakeTables(Database& db) { return std::make_unique<SqliteTables>(db); }

}  // namespace windlass::database::sqlite
