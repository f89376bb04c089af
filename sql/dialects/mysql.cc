// The SQL of MariaDB and MySQL.
#include "sql/cube_sql.h"
#include "sql/dialects/dialects.h"
#include "sql/model_sql.h"
#include "sql/scanner.h"
#include "sql/zero_dates.h"

namespace windlass::sql {
namespace {

// clang-format off
constexpr CubeSql kMySqlCubes{
  .catalog = {
    .table_exists =
        "SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND "
        "table_name = :name",
    .find_object =
        "SELECT table_name, 'view', instr(view_definition, concat(:tag, '_v')) > 0, "
        "view_definition FROM information_schema.views WHERE table_schema = "
        "coalesce(nullif(:schema, ''), database()) AND table_name = :name UNION ALL SELECT "
        "table_name, 'table', EXISTS (SELECT 1 FROM information_schema.statistics WHERE "
        "table_schema = coalesce(nullif(:schema, ''), database()) AND table_name = :name AND "
        "index_name = concat(:tag, '_key')), '' FROM information_schema.tables WHERE table_schema "
        "= coalesce(nullif(:schema, ''), database()) AND table_name = :name AND table_type <> "
        "'VIEW'",
    .relations =
        "SELECT table_name, 'v', view_definition, '' FROM information_schema.views WHERE "
        "table_schema = coalesce(nullif(:schema, ''), database()) AND table_name = :name UNION "
        "ALL SELECT table_name, IF(engine = 'InnoDB', 'r', 'f'), '', '' FROM "
        "information_schema.tables WHERE table_schema = coalesce(nullif(:schema, ''), database()) "
        "AND table_name = :name AND table_type <> 'VIEW'",
    .is_distributed = "",
    .distribution_catalog = "",
    .column_details =
        "SELECT column_name, concat_ws(' ', concat('COLLATE ', collation_name), IF(is_nullable = "
        "'NO', 'NOT NULL', NULL)) FROM information_schema.columns WHERE table_schema = "
        "coalesce(nullif(:schema, ''), database()) AND table_name = :name",
    .index_columns =
        "SELECT column_name FROM information_schema.statistics WHERE table_schema = "
        "coalesce(nullif(:schema, ''), database()) AND table_name = :name AND index_name = :index "
        "ORDER BY seq_in_index",
    .range_indexes =
        "SELECT index_name, column_name FROM information_schema.statistics WHERE table_schema = "
        "coalesce(nullif(:schema, ''), database()) AND table_name = :name AND index_type = "
        "'BTREE' ORDER BY seq_in_index",
    .integer_key_orders_rows = false,
    .may_have_function =
        "SELECT 1 FROM information_schema.routines WHERE lower(routine_name) = lower(:name)",
    .reader_warning = "",
  },
  .statements = {
    // The server's default engine may be one without transactions.
    .create_table_as = "CREATE TABLE {0} ENGINE = InnoDB AS ",
    .create_scratch_table_as = "CREATE TABLE {0} ENGINE = InnoDB AS ",
    .table_options = " ENGINE = InnoDB",
    .analyze = "",
    .create_index = "CREATE INDEX {0} ON {1} ({2})",
    .lock_rows = " FOR UPDATE",
    .on_conflict = " ON DUPLICATE KEY UPDATE {1}",
    .take_new = "{0} = VALUES({0})",
    .delete_returns_rows = false,
    .delete_where = "DELETE d FROM {0} AS d WHERE {1}",
    .update_joined = "UPDATE {0} AS d JOIN {1} AS s ON {2} SET {3} WHERE {4}",
    .take_joined = "d.{0} = s.{0}",
    .prefer_hashing = "",
    .prefer_default = "",
    .subqueries_seek = false,
  },
  .changes = {
    .views = CubeSql::Changes::Views::kReplace,
    .tables = CubeSql::Changes::Tables::kSwap,
    .savepoints = true,
    .view_columns_differ = "",
    .others_depend_on_it = "",
    .no_such_column = "42S22",
    .no_such_table = "42S02",
    .lock_timed_out = "HYT00",
    .grants = "",
    // MySQL takes no less than a second.
    .wait_briefly = "SET SESSION lock_wait_timeout = 1",
    .read_wait = "SELECT concat('SET SESSION lock_wait_timeout = ', @@lock_wait_timeout)",
    .drop_index = "DROP INDEX {1} ON {2}",
  },
  .committing_ddl = {
    // Locks belong to the whole server, and their names have at most 64 characters.
    .take_lock = "SELECT get_lock(sha2(concat(database(), ' ', :tag), 256), :seconds)",
    .tables_with_prefix =
        "SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND "
        "instr(table_name, :prefix) = 1",
    .view_uses_table =
        "SELECT 1 FROM information_schema.views WHERE instr(view_definition, concat('`', "
        "replace(database(), '`', '``'), '`.`', :name, '`')) > 0 LIMIT 1",
    .swap_tables = "RENAME TABLE {0} TO {2}, {1} TO {0}",
    // A key of InnoDB has 3072 bytes, and a character up to 4.
    .indexable_type =
        "SELECT concat(IF(collation_name IS NULL, 'varbinary(', 'varchar('), 750 DIV :parts, ')', "
        "coalesce(concat(' COLLATE ', collation_name), '')) FROM information_schema.columns WHERE "
        "table_schema = coalesce(nullif(:schema, ''), database()) AND table_name = :name AND "
        "column_name = :column AND (character_maximum_length > 750 DIV :parts OR data_type IN "
        "('tinytext', 'tinyblob'))",
    .retype_column = "ALTER TABLE {0} MODIFY {1} {2}",
  },
  .expressions = {
    .integer = "SIGNED",
    .bigint = "SIGNED",
    .folds_names = false,
    .same_or_both_null = "{0} <=> {1}",
    // A collation may take 'a' for 'A', and a FLOAT's text lacks digits.
    .differs = "NOT ({0} <=> {1} AND CAST({0} AS BINARY) <=> CAST({1} AS BINARY))",
    // Beside a number, text counts as a double, and as 0 if it is no number. Numbers and times
    // have a coercibility of 5 or more.
    // Outside IF, the optimizer would put the text in the column's place in the other tests.
    .equals_number =
        "IF({0} = {1}, coercibility({0}) < 5 OR {0} = CAST({1} AS DECIMAL(65, 30)), 0)",
    .equals_text =
        "IF({0} = {1}, coercibility({0}) < 5 OR CAST({0} AS CHAR) NOT REGEXP "
        "'^-?[0-9.]+(e.*)?$', 0)",
    .nulls_last = "{0} IS NULL, {1}",
    .unindexed = "{0}",
  },
  .measures = {
    .cast_to_own_type = false,
    .count_type = "SIGNED",
    .narrow_float = "",
    .wide_float = "",
    .averaged = "{0}",
    .collation = "",
  },
  .keys = {
    // A number gets no quotes, or it would compare as a double. quote() writes backslashes, which
    // the mode NO_BACKSLASH_ESCAPES would not read.
    .literal =
        "CASE WHEN {0} IS NULL THEN NULL WHEN charset({0}) = 'binary' AND CAST({0} AS CHAR) "
        "REGEXP '^-?[0-9.]+$' THEN CAST({0} AS CHAR) WHEN length('\\\\') = 1 THEN quote(CAST({0} "
        "AS CHAR)) ELSE concat('''', replace(CAST({0} AS CHAR), '''', ''''''), '''') END",
    .literal_of_any_type = false,
    .number_text = "CAST(floor({0}) AS CHAR)",
    // A zero date gives its own text, which is no key.
    .time_text =
        "CASE WHEN year({0}) * month({0}) * dayofmonth({0}) > 0 "
        "THEN CAST(timestampdiff(MICROSECOND, '1970-01-01', {0}) AS CHAR) "
        "ELSE CAST({0} AS CHAR) END",
    .timestamp = "TIMESTAMP '{0}'",
    .instant = "",
    .times_end_in_9999 = true,
    .integer_number = "{0}",
    .decimal_number = "floor({0})",
    .time_number = "to_seconds({0})",
    .text_number = "crc32({0})",
    .other_number = "",
  },
  .tracing = {
    .transaction_id = "",
    .transaction_literal = "",
    .count_written_since = "",
    .count_temporary_triggers = "",
  },
};
// clang-format on

constexpr ModelSql kMySqlModels{
    .kind_of =
        "SELECT if(table_type = 'VIEW', 'view', 'table') FROM information_schema.tables "
        "WHERE table_schema = coalesce(nullif(:schema, ''), database()) AND table_name = :name",
    // Views and grants go by name, so they stay. A trigger cannot be moved in the same swap.
    .attachments = R"(
        SELECT '', 'index', '', concat('CREATE ', CASE WHEN max(non_unique) = 0 THEN 'UNIQUE '
                   WHEN max(index_type) IN ('FULLTEXT', 'SPATIAL') THEN concat(max(index_type), ' ')
                   ELSE '' END,
                 'INDEX `', replace(if(index_name = 'PRIMARY', 'primary_key', index_name), '`', '``'),
                 '` ON ', :aside, ' (',
                 group_concat(concat('`', replace(column_name, '`', '``'), '`',
                                     coalesce(concat('(', sub_part, ')'), ''))
                              ORDER BY seq_in_index), ')')
        FROM information_schema.statistics
        WHERE table_schema = coalesce(nullif(:schema, ''), database()) AND table_name = :name
        GROUP BY index_name HAVING count(column_name) = count(*)
        UNION ALL
        SELECT DISTINCT '', 'needed', '', '' FROM information_schema.triggers
        WHERE event_object_schema = coalesce(nullif(:schema, ''), database())
          AND event_object_table = :name)",
    .create_schema = "CREATE DATABASE IF NOT EXISTS {0}",
    .schema_exists = "SELECT 1 FROM information_schema.schemata WHERE schema_name = :schema",
    .rename_table = "",
    .add_column = "",
    .drop_temporary = "DROP TEMPORARY TABLE IF EXISTS {0}",
    .prepare_for_joins = "",
    .joins_fully = false,
    .release_lock = "SELECT release_lock(sha2(concat(database(), ' ', :tag), 256))",
    .typed_null = "NULL",
    .time_value = "CAST({0} AS DATETIME(6))",
    // QUOTE writes backslashes, which NO_BACKSLASH_ESCAPES would take as they are.
    .text_literal =
        R"(if(length('\\') = 1, quote({0}), concat('''', replace({0}, '''', ''''''), '''')))",
    .time_literal = "concat('TIMESTAMP ', quote(CAST(CAST({0} AS DATETIME(6)) AS CHAR)))",
    .long_index_part = "{0}(191)",
};

class MySqlDialect final : public Dialect {
 public:
  std::string_view name() const override { return "MariaDB or MySQL"; }

  const Syntax& syntax() const override {
    static constexpr Syntax kSyntax{
        .name_quote = '`',
        .backtick_names = true,
        .bracket_names = false,
        .backslash_escapes = true,
        .escape_strings = false,
        .dollar_quotes = false,
        .nested_comments = false,
        .hash_comments = true,
        .return_ends_lines = false,
        .code_comments = true,
        .bodies = Bodies::kBlocks,
        .ctes_always_recur = false,
        .in_takes_table = false,
        .deletes_from_lists = true,
    };
    return kSyntax;
  }

  const Abilities& abilities() const override {
    static constexpr Abilities kAbilities{
        .ddl_commits = true,
        .one_writer = false,
        .loose_types = false,
        .shows_open_transactions = true,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view sql) const override {
    Scanner scanner(*this, sql);
    const Token first = scanner.Next();
    if (first.IsAny({"set", "use", "prepare"})) return StatementKind::kSession;
    if (!first.IsAny({"alter", "analyze", "cache", "check", "create", "drop", "flush", "grant",
                      "lock", "optimize", "rename", "repair", "reset", "revoke", "truncate"})) {
      return StatementKind::kPlain;
    }
    Token object = scanner.Next();
    const bool replaces = object.Is("or") && scanner.Next().Is("replace");
    if (replaces) object = scanner.Next();
    if (object.Is("temporary")) return StatementKind::kTemporary;
    if (!first.Is("create")) return StatementKind::kCommits;
    if (object.Is("view")) return StatementKind::kMakesTable;
    if (replaces) return StatementKind::kCommits;
    if (object.IsAny({"index", "unique", "fulltext", "spatial"})) return StatementKind::kMakesIndex;
    if (!object.Is("table")) return StatementKind::kCommits;
    for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
      if (token.Is("select")) return StatementKind::kCommits;
    }
    return StatementKind::kMakesTable;
  }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view /*name*/) const override { return ""; }

  std::string EmptyTogether(std::span<const std::string> /*tables*/) const override { return ""; }

  const ZeroDateSql* zero_dates() const override {
    static constexpr ZeroDateSql kDates{
        .is_zero = "{0} + 0 = 0",
        .is_impossible =
            "{0} + 0 <> 0 AND (year({0}) = 0 OR month({0}) = 0 OR dayofmonth({0}) = 0 OR "
            "dayofmonth({0}) > dayofmonth(last_day(concat(left({0}, 8), '01'))))",
        .as_text = "CAST({0} AS CHAR)",
        // MariaDB quotes a default, and MySQL does not.
        .zero_defaults =
            "SELECT column_name FROM information_schema.columns WHERE table_schema = :schema AND "
            "table_name = :name AND instr(column_default, '0000-00-00') IN (1, 2)",
    };
    return &kDates;
  }

  const CubeSql* cubes() const override { return &kMySqlCubes; }
  const ModelSql* models() const override { return &kMySqlModels; }
};

}  // namespace

const Dialect& MySql() {
  static const MySqlDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
