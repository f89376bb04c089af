// MariaDB and MySQL at either end of a mirror.
#include <algorithm>
#include <map>

#include "database/mirror/kinds.h"
#include "database/value_text.h"

namespace windlass::database {
namespace {

class MySqlMirrorSource final : public MirrorSource {
 public:
  using MirrorSource::MirrorSource;

  absl::StatusOr<std::vector<SourceTable>> List() override {
    WL_ASSIGN(std::vector<SourceTable> tables, MirrorSource::List());
    WL_ASSIGN(const Rows sizes,
              connection().Query("SELECT table_name, table_rows FROM information_schema.tables "
                                 "WHERE table_schema = database()",
                                 {}, Connection::kAllRows));
    std::map<std::string, std::int64_t> estimates;
    for (const std::vector<Scalar>& row : sizes.values) {
      estimates[FormatScalar(row[0])] = ParseInteger(FormatScalar(row[1])).value_or(0);
    }
    for (SourceTable& table : tables) table.estimate = estimates[table.name];
    return tables;
  }

  // A `tinyint(1)` is meant as a boolean, but may hold other numbers.
  absl::StatusOr<std::optional<Table>> Describe(const SourceTable& source) override {
    WL_ASSIGN(std::optional<Table> table, MirrorSource::Describe(source));
    if (!table) return table;
    for (Column& column : table->columns) {
      if (column.kind == Kind::kBoolean && column.bits == 8) column.kind = Kind::kInteger;
    }
    return table;
  }

  // A table that is rebuilt or truncated after the snapshot fails to be read, with error 1412.
  absl::Status Begin(const std::string& /*exported*/) override {
    WL_TRY(End());
    WL_TRY(connection().Execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", {}).status());
    return Start({"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"});
  }

  absl::StatusOr<bool> Hold(std::span<const SourceTable* const> tables) override {
    for (const SourceTable* table : tables) {
      const absl::Status read =
          connection().Query(fmt::format("SELECT 1 FROM {} LIMIT 1", table->sql), {}, 1).status();
      const bool changed = MessageOf(read).find("definition has changed") != std::string::npos;
      if (changed || DetailOf(read, Detail::kCode) == "42S02") return false;
      WL_TRY(read);
    }
    return true;
  }

  std::string RowHash(std::span<const Column> columns) const override {
    std::string values;
    for (const Column& column : columns) {
      std::string value = connection().tables().Quote(column.name);
      if (column.kind == Kind::kFloat) {
        value += " + 0e0";  // a FLOAT prints only six of its digits
      } else if (column.kind == Kind::kBoolean) {
        value += " + 0";
      } else if (column.kind != Kind::kInteger && column.kind != Kind::kDecimal) {
        // Joined as they are, long values would pass `max_allowed_packet`, and give NULL.
        value = fmt::format("sha2({}, 256)", value);
      }
      values += fmt::format(", ifnull(concat({}), 'null')", value);
    }
    return fmt::format("cast(conv(left(sha2(concat_ws(','{}), 256), 16), 16, 10) AS unsigned)",
                       values);
  }

  std::string Quotient(const std::string& dividend, std::int64_t divisor) const override {
    return fmt::format("({} DIV {})", dividend, divisor);
  }

  std::string TextHash(const std::string& value) const override {
    return fmt::format(
        "cast(conv(left(sha2(convert({} USING utf8mb4), 256), 3), 16, 10) AS signed)", value);
  }
};

class MySqlMirrorWarehouse final : public MirrorWarehouse {
 public:
  using MirrorWarehouse::MirrorWarehouse;

  absl::Status MakeSchema(const std::string& schema) override {
    WL_ASSIGN(const Rows found,
              connection().Query("SELECT 1 FROM information_schema.schemata WHERE schema_name = :s",
                                 {{"s", schema}}, 1));
    return found.values.empty() ? Define("CREATE DATABASE " + Quote(schema)) : absl::OkStatus();
  }

  // Rows have no address here, so a table without a key gets a column that `SELECT *` omits.
  absl::Status MakeTable(const Layout& layout) override {
    if (!layout.key.empty()) return MirrorWarehouse::MakeTable(layout);
    return Define(fmt::format(
        "CREATE TABLE {} ({}, windlass_row bigint AUTO_INCREMENT INVISIBLE PRIMARY KEY)",
        layout.sql, ColumnList(layout)));
  }

  absl::Status Reshape(const Table& table, const Layout& layout,
                       std::span<const Column> retyped) override {
    const std::vector<std::string> key = layout.key.empty() ? std::vector{Locator()} : layout.key;
    if (table.primary_key != key) return Remake(layout);
    for (const Column& column : retyped) {
      const std::string name = Quote(column.name);
      absl::Status changed =
          Define(fmt::format("ALTER TABLE {} MODIFY {} {}", table.sql, name, column.type));
      if (changed.ok()) continue;
      if (!connection().alive() || !IsAboutValues(changed)) return changed;
      if (std::ranges::count(key, column.name) > 0) return Remake(layout);
      WL_TRY(Define(fmt::format("ALTER TABLE {0} DROP COLUMN {1}, ADD COLUMN {1} {2}", table.sql,
                                name, column.type)));
    }
    return absl::OkStatus();
  }

  std::string Locator() const override { return "windlass_row"; }

  // MariaDB runs a DELETE with a subquery as a scan of the whole table.
  std::string DeleteKeys(const Table& table, const ColumnLists& lists) const override {
    return fmt::format("DELETE {0} FROM {0} JOIN {1} USING ({2})", table.sql, kKeys, lists.Key());
  }

 private:
  static bool IsAboutValues(const absl::Status& error) {
    const std::string code = DetailOf(error, Detail::kCode);
    return code.starts_with("22") || code.starts_with("23") || code.starts_with("01") ||
           MessageOf(error).find("Incorrect") != std::string::npos;
  }

  std::string DropKeysSql() const override {
    return fmt::format("DROP TEMPORARY TABLE IF EXISTS {}", kKeys);
  }

  absl::Status Remake(const Layout& layout) {
    WL_TRY(Define("DROP TABLE " + layout.sql));
    return MakeTable(layout);
  }
};

}  // namespace

std::unique_ptr<MirrorSource> MakeMySqlSource(Connection& connection) {
  return std::make_unique<MySqlMirrorSource>(connection);
}

std::unique_ptr<MirrorWarehouse> MakeMySqlWarehouse(Connection& connection) {
  return std::make_unique<MySqlMirrorWarehouse>(connection);
}

}  // namespace windlass::database
