#include "database/mysql/witness.h"

#include <absl/strings/str_replace.h>

#include <map>
#include <optional>

#include "sql/scanner.h"

namespace windlass::database::mysql {
namespace {

// A line of SHOW GRANTS about all schemas, one schema or one table.
struct GrantLine {
  bool revokes = false;
  bool triggers = false;  // TRIGGER is among its privileges
  std::string schema;     // empty for all; without a table, a pattern for LIKE
  std::string table;      // empty for all
};

std::optional<GrantLine> ParseGrantLine(const sql::Dialect& dialect, std::string_view text) {
  sql::Scanner scanner(dialect, text);
  GrantLine line{.revokes = scanner.Next().Is("revoke")};
  for (sql::Token token = scanner.Next(); !token.end() && !token.Is("on"); token = scanner.Next()) {
    line.triggers |= token.IsAny({"all", "trigger"});
  }
  const auto take_name = [&scanner](std::string& name) {
    const sql::Token token = scanner.Next();
    const absl::StatusOr<sql::TableName> parsed = sql::ParseTableName(token.text);
    if (parsed.ok() && !token.Is("*")) name = parsed->name;
    return token.Is("*") || parsed.ok();
  };
  if (take_name(line.schema) && scanner.Next().Is(".") && take_name(line.table)) return line;
  return std::nullopt;
}

class SchemaReader {
 public:
  SchemaReader(Connection& connection, sql::Catalog& catalog, bool mariadb)
      : connection_(connection), catalog_(catalog), mariadb_(mariadb) {}

  absl::Status Read(const std::string& schema) {
    schema_ = schema;
    WL_TRY(ReadRelations());
    WL_TRY(ReadTriggers());
    if (!mariadb_) WL_TRY(AssumeHiddenTriggers());
    WL_TRY(ReadKeys());
    WL_ASSIGN(const Texts routines,
              Select("routine_name, routine_definition", "routines", "routine_schema"));
    for (const auto& row : routines) catalog_.AddRoutine(row[0], CodeOf(row[1]));
    return absl::OkStatus();
  }

 private:
  using Texts = std::vector<std::vector<std::string>>;

  // One schema at a time, since the server else opens every table that it has.
  absl::StatusOr<Texts> Select(std::string_view columns, std::string_view table,
                               std::string_view schema_column) {
    WL_ASSIGN(const Rows rows,
              connection_.Query(fmt::format("SELECT {} FROM information_schema.{} WHERE {} = :name",
                                            columns, table, schema_column),
                                {{"name", schema_}}, Connection::kAllRows));
    Texts texts;
    for (const std::vector<Scalar>& row : rows.values) {
      std::vector<std::string>& values = texts.emplace_back();
      for (const Scalar& value : row)
        values.push_back(value == Scalar() ? "" : FormatScalar(value));
    }
    return texts;
  }

  // The text is empty for a user who may not read it.
  sql::Code CodeOf(const std::string& text) const {
    return {.text = fmt::format("USE {};\n{}", sql::QuoteWith('`', schema_), text),
            .hidden = text.empty()};
  }

  absl::Status ReadRelations() {
    by_name_.clear();
    // The server's own number of a table needs the PROCESS privilege.
    WL_ASSIGN(const Texts tables, Select("table_name, timestampdiff(SECOND, '1970-01-01', "
                                         "convert_tz(create_time, @@session.time_zone, '+00:00'))",
                                         "tables", "table_schema"));
    for (const auto& row : tables) {
      sql::Relation& table = catalog_.Add(schema_, row[0]);
      table.identity = row[1];
      by_name_[row[0]] = &table;
    }
    WL_ASSIGN(const Texts views, Select("table_name, view_definition", "views", "table_schema"));
    for (const auto& row : views) {
      if (!by_name_.contains(row[0])) continue;
      by_name_[row[0]]->kind = sql::Relation::Kind::kView;
      by_name_[row[0]]->query = CodeOf(row[1]);
    }
    return absl::OkStatus();
  }

  void React(const std::string& table, Uses on, const std::string& text) {
    const auto found = by_name_.find(table);
    if (found != by_name_.end())
      found->second->reactions.push_back({.on = on, .code = CodeOf(text)});
  }

  absl::Status ReadTriggers() {
    WL_ASSIGN(const Texts triggers,
              Select("event_object_table, event_manipulation, action_statement", "triggers",
                     "event_object_schema"));
    for (const auto& row : triggers) {
      const auto on = [&row](const char* event, Uses uses) {
        return row[1].find(event) != std::string::npos ? uses : 0;
      };
      React(row[0],
            on("INSERT", use::kInsert) | on("UPDATE", use::kUpdate) | on("DELETE", use::kDelete),
            row[2]);
    }
    return absl::OkStatus();
  }

  // Without the TRIGGER privilege on a table, MariaDB lists its triggers without their text, and
  // MySQL does not list them. Only SHOW GRANTS has the privileges that come from roles.
  absl::Status AssumeHiddenTriggers() {
    WL_ASSIGN(const Rows grants, connection_.Query("SHOW GRANTS", {}, Connection::kAllRows));
    bool everywhere = false;
    std::optional<bool> in_schema;  // of several patterns that fit, the server heeds only one
    std::set<std::string> tables;
    for (const std::vector<Scalar>& row : grants.values) {
      const auto line = ParseGrantLine(connection_.dialect(), FormatScalar(row.at(0)));
      if (!line) continue;
      if (line->schema.empty()) {
        everywhere |= line->triggers;
      } else if (line->revokes) {
        everywhere &= !line->triggers || line->schema != schema_;
      } else if (line->table.empty()) {
        WL_ASSIGN(const bool fits, SchemaIsLike(line->schema));
        if (fits) in_schema = in_schema.value_or(true) && line->triggers;
      } else if (line->triggers && line->schema == schema_) {
        tables.insert(line->table);
      }
    }
    if (everywhere || in_schema.value_or(false)) return absl::OkStatus();
    for (const auto& [name, relation] : by_name_) {
      if (relation->kind == sql::Relation::Kind::kView || tables.contains(name)) continue;
      React(name, use::kInsert | use::kUpdate | use::kDelete, "");
    }
    return absl::OkStatus();
  }

  // How a backslash is written, and whether it escapes, depends on `sql_mode`.
  absl::StatusOr<bool> SchemaIsLike(const std::string& pattern) {
    WL_ASSIGN(
        const Rows like,
        connection_.Query("SELECT 1 FROM DUAL WHERE CAST(:name AS BINARY) LIKE :pattern ESCAPE '|'",
                          {{"name", schema_},
                           {"pattern", absl::StrReplaceAll(pattern, {{"|", "||"}, {"\\", "|"}})}},
                          1));
    return !like.values.empty();
  }

  absl::Status ReadKeys() {
    WL_ASSIGN(const Texts keys,
              Select("referenced_table_name, table_name, delete_rule, update_rule",
                     "referential_constraints", "constraint_schema"));
    const auto acts = [](const std::string& rule) {
      return rule != "RESTRICT" && rule != "NO ACTION";
    };
    for (const auto& row : keys) {
      const std::string referrer = sql::QuoteWith('`', row[1]);
      const std::string update = fmt::format("UPDATE {} SET x", referrer);
      if (acts(row[2])) {
        React(row[0], use::kDelete,
              row[2] == "CASCADE" ? fmt::format("DELETE FROM {} WHERE x", referrer) : update);
      }
      if (acts(row[3])) React(row[0], use::kUpdate, update);
    }
    return absl::OkStatus();
  }

  Connection& connection_;
  sql::Catalog& catalog_;
  const bool mariadb_;
  std::string schema_;
  std::map<std::string, sql::Relation*> by_name_;
};

class CatalogWitness final : public Witness {
 public:
  explicit CatalogWitness(Connection& connection) : connection_(connection) {}

  absl::StatusOr<std::shared_ptr<const sql::Catalog>> ReadCatalog(
      const std::set<std::string>& schemas) override {
    WL_ASSIGN(const Rows settings,
              connection_.Query("SELECT coalesce(database(), ''), @@lower_case_table_names, "
                                "instr(version(), 'MariaDB')",
                                {}, 1));
    auto catalog = std::make_shared<sql::Catalog>(connection_.dialect());
    if (FormatScalar(settings.values.at(0)[1]) == "0") {
      catalog->letter_case = sql::Catalog::Case::kKept;
    }
    catalog->path = {catalog->Fold(FormatScalar(settings.values[0][0]), true)};
    catalog->schemas = schemas;
    catalog->schemas->insert(catalog->path[0]);
    SchemaReader reader(connection_, *catalog, FormatScalar(settings.values[0][2]) != "0");
    for (const std::string& schema : *catalog->schemas) {
      if (schema != "information_schema") WL_TRY(reader.Read(schema));
    }
    return catalog;
  }

 private:
  Connection& connection_;
};

}  // namespace

std::unique_ptr<Witness> MakeWitness(Connection& connection) {
  return std::make_unique<CatalogWitness>(connection);
}

}  // namespace windlass::database::mysql
