// DuckDB's SQL.
#include "sql/cube_sql.h"
#include "sql/dialects/dialects.h"
#include "sql/model_sql.h"

namespace windlass::sql {
namespace {

// The tables and views of the file, and the condition for the schema that `:schema` means.
#define WL_RELATIONS                                                                              \
  "(SELECT database_name, schema_name, table_name AS name, 'table' AS type, table_oid AS id, '' " \
  "AS sql, comment FROM duckdb_tables() UNION ALL SELECT database_name, schema_name, view_name, " \
  "'view', view_oid, sql, comment FROM duckdb_views() WHERE NOT internal) AS r"
#define WL_IN_SCHEMA                                                            \
  "database_name = current_database() AND lower(schema_name) = lower(coalesce(" \
  "nullif(:schema, ''), current_schema()))"
#define WL_OF_TABLE WL_IN_SCHEMA " AND lower(table_name) = lower(:name)"

// clang-format off
constexpr CubeSql kDuckDbCubes{
  .catalog = {
    .table_exists =
        "SELECT table_name FROM duckdb_tables() WHERE database_name = current_database() AND "
        "schema_name = current_schema() AND table_name = :name",
    .find_object =
        "SELECT name, type, CAST(regexp_matches(sql, ' AS ' || :tag || '[^_]') OR id IN (SELECT "
        "table_oid FROM duckdb_indexes() WHERE index_name = :tag || '_key') AS INTEGER), '' FROM "
        WL_RELATIONS " WHERE " WL_IN_SCHEMA " AND lower(name) = lower(:name)",
    // A view's casts are spelt otherwise once its file has been opened again.
    .relations =
        "SELECT name, if(type = 'view', 'v', 'r'), regexp_replace(regexp_replace(sql, "
        R"re(' AS "([A-Z_ ]+)"([)\[])', ' AS \1\2', 'g'), '(DECIMAL\(\d+,) ', '\1', 'g'), '' FROM )re"
        WL_RELATIONS " WHERE (:table = "
        "'' AND database_name = current_database() OR " WL_IN_SCHEMA ") AND lower(name) = "
        "lower(:name) ORDER BY schema_name",
    .is_distributed = "",
    .distribution_catalog = "",
    .column_details = "",
    // A name is quoted twice: for SQL, and as an element of a list.
    .index_columns =
        R"(SELECT if(part LIKE '"%', replace(part[2 : -2], '""', '"'), part) FROM (SELECT )"
        "unnest(CAST(expressions AS VARCHAR[])) AS part FROM duckdb_indexes() WHERE " WL_OF_TABLE
        " AND index_name = :index)",
    // Each column keeps its lowest and highest value for each group of rows.
    .range_indexes = "SELECT column_name, column_name FROM duckdb_columns() WHERE " WL_OF_TABLE,
    .integer_key_orders_rows = false,
    .may_have_function = "SELECT 1",
    .reader_warning = "",
  },
  .statements = {
    .create_table_as = "CREATE TABLE {0} AS ",
    .create_scratch_table_as = "CREATE TABLE {0} AS ",
    .table_options = "",
    .analyze = "",
    .create_index = "",
    .lock_rows = "",
    .on_conflict = " ON CONFLICT ({0}) DO UPDATE SET {1}",
    .take_new = "{0} = excluded.{0}",
    .delete_returns_rows = true,
    .delete_where = "DELETE FROM {0} AS d WHERE {1}",
    .update_joined = "UPDATE {0} AS d SET {3} FROM {1} AS s WHERE {2} AND ({4})",
    .take_joined = "{0} = s.{0}",
    .prefer_hashing = "",
    .prefer_default = "",
    .subqueries_seek = false,
  },
  .changes = {
    .views = CubeSql::Changes::Views::kDropAndCreate,
    .tables = CubeSql::Changes::Tables::kDropAndCreate,
    .savepoints = false,
    .view_columns_differ = "",
    .others_depend_on_it = "",
    .no_such_column = "",
    .no_such_table = "DUCKDB_CATALOG",
    .lock_timed_out = "",
    .grants = "",
    .wait_briefly = "",
    .read_wait = "",
    .drop_index = "",
  },
  .committing_ddl = {
    .take_lock = "",
    .tables_with_prefix = "",
    .view_uses_table = "",
    .swap_tables = "",
    .indexable_type = "",
    .retype_column = "",
  },
  .expressions = {
    .integer = "integer",
    .bigint = "bigint",
    .folds_names = false,
    .same_or_both_null = "{0} IS NOT DISTINCT FROM {1}",
    // As bytes, since a collation may take 'a' for 'A', and `=` takes 24 hours for a day.
    .differs = "encode(CAST({0} AS VARCHAR)) IS DISTINCT FROM encode(CAST({1} AS VARCHAR))",
    // Beside an integer, '1.5' would be rounded.
    .equals_number =
        "{0} = {1} AND coalesce(TRY_CAST(CAST({0} AS VARCHAR) AS DOUBLE) = TRY_CAST({1} AS "
        "DOUBLE), true)",
    .equals_text = "{0} = {1}",
    .nulls_last = "{1} NULLS LAST",
    .unindexed = "{0}",
  },
  .measures = {
    .cast_to_own_type = true,
    .count_type = "",
    .narrow_float = "FLOAT",
    .wide_float = "DOUBLE",
    .averaged = "{0}",
    .collation = "",
  },
  .keys = {
    .literal = "'''' || replace(CAST({0} AS VARCHAR), '''', '''''') || ''''",
    .literal_of_any_type = true,
    // The floor of an integer would be a double.
    .number_text = "CAST(floor({0} + 0.0) AS VARCHAR)",
    .time_text = "CASE WHEN isinf({0}) THEN CAST({0} AS VARCHAR) ELSE CAST(epoch_us({0}) AS VARCHAR) END",
    .timestamp = "TIMESTAMP '{0}'",
    .instant = "TIMESTAMPTZ '{0}+00'",
    .times_end_in_9999 = false,
    .integer_number = "{0}",
    .decimal_number = "floor({0} + 0.0)",
    .time_number = "epoch_ms({0})",
    .text_number = "hash({0})",
    .other_number = "hash({0})",
  },
  .tracing = {
    .transaction_id = "",
    .transaction_literal = "",
    .count_written_since = "",
    .count_temporary_triggers = "",
  },
};

constexpr ModelSql kDuckDbModels{
  .kind_of =
      "SELECT type FROM " WL_RELATIONS " WHERE " WL_IN_SCHEMA " AND lower(name) = lower(:name)",
  // Views find their tables by name, so they stay.
  .attachments =
      "SELECT '', 'index', '', sql FROM duckdb_indexes() WHERE " WL_OF_TABLE " UNION ALL "
      "SELECT '', 'grant', '', format('COMMENT ON TABLE {{}} IS ''{{}}''', :table, "
      "replace(comment, '''', '''''')) FROM duckdb_tables() WHERE comment <> '' AND " WL_OF_TABLE
      " UNION ALL "
      "SELECT '', 'grant', '', format('COMMENT ON COLUMN {{}}.\"{{}}\" IS ''{{}}''', :table, "
      "replace(column_name, '\"', '\"\"'), replace(comment, '''', '''''')) FROM duckdb_columns() "
      "WHERE comment <> '' AND " WL_OF_TABLE,
  .create_schema = "CREATE SCHEMA IF NOT EXISTS {0}",
  .schema_exists = "SELECT 1 FROM duckdb_schemas() WHERE " WL_IN_SCHEMA,
  .rename_table = "ALTER TABLE {0} RENAME TO {1}",
  // The type of a query's column does not tell its collation.
  .add_column = "",
  .drop_temporary = "DROP TABLE IF EXISTS temp.main.{0}",
  .prepare_for_joins = "",
  .joins_fully = true,
  .release_lock = "",
  .typed_null = "CAST(NULL AS {0})",
  .time_value = "CAST({0} AS TIMESTAMPTZ)",
  .text_literal = "'''' || replace({0}, '''', '''''') || ''''",
  .time_literal = "'TIMESTAMPTZ ''' || CAST({0} AT TIME ZONE 'UTC' AS VARCHAR) || '+00'''",
  .long_index_part = "{0}",
};
// clang-format on

#undef WL_OF_TABLE
#undef WL_IN_SCHEMA
#undef WL_RELATIONS

class DuckDbDialect final : public Dialect {
 public:
  std::string_view name() const override { return "DuckDB"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '"',
        .backtick_names = false,
        .bracket_names = false,
        .backslash_escapes = false,
        .escape_strings = true,
        .dollar_quotes = true,
        .nested_comments = true,
        .hash_comments = false,
        .return_ends_lines = true,
        .code_comments = false,
        .bodies = Bodies::kAtomic,
        .ctes_always_recur = false,
        .in_takes_table = false,
        .deletes_from_lists = false,
    };
    return kSyntax;
  }

  const Abilities& abilities() const override {
    static constexpr Abilities kAbilities{
        .ddl_commits = false,
        .one_writer = true,
        .loose_types = false,
        .shows_open_transactions = false,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view /*sql*/) const override { return StatementKind::kPlain; }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view /*name*/) const override { return ""; }

  std::string EmptyTogether(std::span<const std::string> /*tables*/) const override { return ""; }

  const ZeroDateSql* zero_dates() const override { return nullptr; }
  const CubeSql* cubes() const override { return &kDuckDbCubes; }
  const ModelSql* models() const override { return &kDuckDbModels; }
};

}  // namespace

const Dialect& DuckDb() {
  static const DuckDbDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
