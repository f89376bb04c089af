// SQLite's SQL.
#include "sql/cube_sql.h"
#include "sql/dialects/dialects.h"
#include "sql/model_sql.h"

namespace windlass::sql {
namespace {

// clang-format off
constexpr CubeSql kSqliteCubes{
  .catalog = {
    .table_exists = "SELECT name FROM sqlite_schema WHERE name = :name",
    // SQLite cannot describe a view whose tables have changed under it, so this reads its text.
    .find_object =
        "SELECT name, type, type = 'view' AND instr(sql, ' AS ' || :tag) > 0 OR EXISTS (SELECT 1 "
        "FROM sqlite_schema i WHERE i.tbl_name = s.name AND i.name = :tag || '_key'), '' FROM "
        "sqlite_schema s WHERE type <> 'trigger' AND name = :name COLLATE NOCASE",
    .relations =
        "SELECT name, CASE WHEN type = 'view' THEN 'v' WHEN rootpage = 0 THEN 'f' ELSE 'r' END, "
        "CASE WHEN type = 'view' THEN sql END, '' FROM sqlite_schema WHERE type IN ('table', "
        "'view') AND name = :name COLLATE NOCASE",
    .is_distributed = "",
    .distribution_catalog = "",
    .column_details = "",
    .index_columns = "SELECT name FROM pragma_index_info(:index) ORDER BY seqno",
    .range_indexes =
        "SELECT l.name, i.name FROM pragma_index_list(:name) l, pragma_index_info(l.name) i WHERE "
        "NOT l.partial ORDER BY i.seqno",
    .integer_key_orders_rows = true,
    .may_have_function = "",
    .reader_warning =
        "SELECT 'the warehouse is not in WAL mode, so loads and the readers of cubes wait for "
        "each other: PRAGMA journal_mode = WAL' FROM pragma_journal_mode WHERE journal_mode <> "
        "'wal'",
  },
  .statements = {
    .create_table_as = "CREATE TABLE {0} AS ",
    .create_scratch_table_as = "CREATE TABLE {0} AS ",
    .table_options = "",
    .analyze = "",
    .create_index = "CREATE INDEX {0} ON {1} ({2})",
    .lock_rows = "",
    .on_conflict = " ON CONFLICT ({0}) DO UPDATE SET {1}",
    .take_new = "{0} = excluded.{0}",
    .delete_returns_rows = true,
    .delete_where = "DELETE FROM {0} AS d WHERE {1}",
    .update_joined = "UPDATE {0} AS d SET {3} FROM {1} AS s WHERE {2} AND ({4})",
    .take_joined = "{0} = s.{0}",
    .prefer_hashing = "",
    .prefer_default = "",
    .subqueries_seek = true,
  },
  .changes = {
    .views = CubeSql::Changes::Views::kDropAndCreate,
    .tables = CubeSql::Changes::Tables::kDropAndCreate,
    .savepoints = true,
    .view_columns_differ = "",
    .others_depend_on_it = "",
    .no_such_column = "",
    .no_such_table = "SQLITE_ERROR",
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
    .same_or_both_null = "{0} IS {1}",
    .differs = "{0} IS NOT {1}",
    // Text is read as a number only beside a column with a type, and an expression has none.
    .equals_number = "{0} = {1} OR typeof({0}) <> 'text' AND {0} = {1} + 0",
    .equals_text = "{0} = {1}",
    .nulls_last = "{1} NULLS LAST",
    .unindexed = "+{0}",
  },
  .measures = {
    .cast_to_own_type = false,
    .count_type = "",
    .narrow_float = "",
    .wide_float = "",
    // SQLite averages in floating point, where integers cannot overflow.
    .averaged = "({0}) + 0.0",
    // The only way to learn a collation is to see which strings a UNION takes for equal.
    .collation =
        "SELECT CASE count(*) WHEN 4 THEN ' COLLATE NOCASE' WHEN 5 THEN ' COLLATE RTRIM' END FROM "
        "(SELECT {0}\nFROM {1} WHERE 0 UNION VALUES ('a'), ('A'), ('b'), ('B'), ('c'), ('c '))",
  },
  .keys = {
    .literal = "nullif(quote({0}), 'NULL')",
    .literal_of_any_type = true,
    .number_text = "nullif(quote({0}), 'NULL')",
    .time_text = "nullif(quote({0}), 'NULL')",
    .timestamp = "",
    .instant = "",
    .times_end_in_9999 = true,
    // Cut to 31 bits, so that the sum cannot overflow.
    .integer_number = "{0} & 2147483647",
    .decimal_number = "{0} & 2147483647",
    .time_number = "coalesce(unixepoch({0}), {0}) & 2147483647",
    .text_number = "coalesce(unixepoch({0}), {0}) & 2147483647",
    .other_number = "{0} & 2147483647",
  },
  .tracing = {
    .transaction_id = "",
    .transaction_literal = "",
    .count_written_since = "",
    .count_temporary_triggers =
        "SELECT count(*) FROM sqlite_temp_schema WHERE type = 'trigger' AND tbl_name = :name "
        "COLLATE NOCASE AND name IN (:first, :second)",
  },
};
// clang-format on

constexpr ModelSql kSqliteModels{
    .kind_of =
        "SELECT type FROM sqlite_schema WHERE type IN ('table', 'view') "
        "AND name = :name COLLATE NOCASE",
    // Views find their tables by name, so they stay.
    .attachments =
        "SELECT '', iif(type = 'index', 'index', 'needed'), '', sql FROM sqlite_schema "
        "WHERE type IN ('index', 'trigger') AND tbl_name = :name COLLATE NOCASE AND sql NOT NULL",
    .create_schema = "",
    .schema_exists = "",
    // Otherwise the rename fails for each view whose table has just been dropped.
    .rename_table =
        "PRAGMA legacy_alter_table = ON\n"
        "ALTER TABLE {0} RENAME TO {1}\n"
        "PRAGMA legacy_alter_table = OFF",
    .add_column = "",
    .drop_temporary = "DROP TABLE IF EXISTS temp.{0}",
    .prepare_for_joins = "CREATE INDEX temp.{0}_key ON {0} ({1})",
    .joins_fully = false,
    .release_lock = "",
    .typed_null = "NULL",
    .time_value = "{0}",
    .text_literal = "quote({0})",
    .time_literal = "quote({0})",
    .long_index_part = "{0}",
};

class SqliteDialect final : public Dialect {
 public:
  std::string_view name() const override { return "SQLite"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '"',
        .backtick_names = true,
        .bracket_names = true,
        .backslash_escapes = false,
        .escape_strings = false,
        .dollar_quotes = false,
        .nested_comments = false,
        .hash_comments = false,
        .return_ends_lines = false,
        .code_comments = false,
        .bodies = Bodies::kTriggers,
        .ctes_always_recur = true,
        .in_takes_table = true,
        .deletes_from_lists = false,
    };
    return kSyntax;
  }

  const Abilities& abilities() const override {
    static constexpr Abilities kAbilities{
        .ddl_commits = false,
        .one_writer = true,
        .loose_types = true,
        .shows_open_transactions = false,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view /*sql*/) const override { return StatementKind::kPlain; }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view /*name*/) const override { return ""; }

  std::string EmptyTogether(std::span<const std::string> /*tables*/) const override { return ""; }

  const ZeroDateSql* zero_dates() const override { return nullptr; }
  const CubeSql* cubes() const override { return &kSqliteCubes; }
  const ModelSql* models() const override { return &kSqliteModels; }
};

}  // namespace

const Dialect& Sqlite() {
  static const SqliteDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
