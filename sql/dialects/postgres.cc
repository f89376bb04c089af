// PostgreSQL's SQL.
#include <fmt/format.h>

#include "sql/cube_sql.h"
#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

// clang-format off
constexpr CubeSql kPostgresCubes{
  .catalog = {
    .table_exists = "SELECT to_regclass(:name)::text",
    .find_object =
        "SELECT relname::text, CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END, "
        "(pg_get_viewdef(oid) ~ (' ' || :tag || '[^_]') OR EXISTS (SELECT FROM pg_index JOIN "
        "pg_class i ON i.oid = indexrelid WHERE indrelid = c.oid AND i.relname = :tag || "
        "'_key'))::integer, '' FROM pg_class c WHERE oid = to_regclass(:table)",
    .relations =
        "WITH RECURSIVE tree(id, depth) AS (SELECT oid, 0 FROM pg_class WHERE oid = "
        "to_regclass(nullif(:table, '')) OR :table = '' AND relname = :name UNION SELECT "
        "inhrelid, 1 FROM pg_inherits JOIN tree ON inhparent = id) SELECT relname::text, "
        "relkind::text, CASE WHEN relkind = 'v' THEN pg_get_viewdef(id) END, id::text FROM tree "
        "JOIN pg_class ON oid = id ORDER BY depth, id",
    .is_distributed = "SELECT 1 FROM pg_dist_partition WHERE logicalrelid = to_regclass(:table)",
    .distribution_catalog = "pg_catalog.pg_dist_partition",
    .column_details = "",
    .index_columns =
        "SELECT attname::text FROM pg_attribute WHERE attrelid = (SELECT indexrelid FROM pg_index "
        "JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = to_regclass(:table) AND relname = "
        ":index) ORDER BY attnum",
    .range_indexes =
        "SELECT indexrelid::text, attname::text FROM pg_index JOIN pg_class c ON c.oid = "
        "indexrelid JOIN pg_am m ON m.oid = c.relam CROSS JOIN unnest(indkey::int2[]) WITH "
        "ORDINALITY AS k(number, place) LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum "
        "= k.number WHERE indrelid = to_regclass(:table) AND indisvalid AND indpred IS NULL AND "
        "amname IN ('btree', 'brin') ORDER BY k.place",
    .integer_key_orders_rows = false,
    .reader_warning = "",
  },
  .statements = {
    .create_table_as = "CREATE TABLE {0} AS ",
    .create_scratch_table_as = "CREATE UNLOGGED TABLE {0} AS ",
    .table_options = "",
    .analyze = "ANALYZE {0}",
    .lock_rows = " FOR UPDATE",
    .on_conflict = " ON CONFLICT ({0}) DO UPDATE SET {1}",
    .take_new = "{0} = excluded.{0}",
    .delete_returns_rows = true,
    .delete_where = "DELETE FROM {0} AS d WHERE {1}",
    .update_joined = "UPDATE {0} AS d SET {3} FROM {1} AS s WHERE {2} AND ({4})",
    .take_joined = "{0} = s.{0}",
    // New facts fall into few groups, such as those of the last days. The planner expects the
    // spread of the whole table and would sort them, which takes over twice as long as hashing.
    .prefer_hashing = "SET LOCAL enable_sort = off",
    .prefer_default = "SET LOCAL enable_sort TO DEFAULT",
  },
  .changes = {
    .views = CubeSql::Changes::Views::kReplace,
    .tables = CubeSql::Changes::Tables::kAlter,
    .view_columns_differ = "42P16",
    .others_depend_on_it = "2BP01",
    .no_such_column = "42703",
    .no_such_table = "42P01",
    .lock_timed_out = "55P03",
    .grants =
        "SELECT format('GRANT %s%s ON %s TO %s%s', a.privilege_type, o.columns, "
        "to_regclass(:table), CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text "
        "END, CASE WHEN a.is_grantable THEN ' WITH GRANT OPTION' END) FROM (SELECT relacl AS acl, "
        "'' AS columns FROM pg_class WHERE oid = to_regclass(:table) UNION ALL SELECT attacl, "
        "format(' (%I)', attname) FROM pg_attribute WHERE attrelid = to_regclass(:table)) o, "
        "aclexplode(o.acl) a",
    .wait_briefly = "SET LOCAL lock_timeout = '50ms'",
    .read_wait = "SELECT format('SET LOCAL lock_timeout = %L', current_setting('lock_timeout'))",
    .drop_index = "DROP INDEX {0}.{1}",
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
    .folds_names = true,
    .same_or_both_null = "{0} IS NOT DISTINCT FROM {1}",
    // As text, since not every type has `=`.
    .differs = "{0}::text IS DISTINCT FROM {1}::text",
    .equals_number = "{0} = {1}",
    .equals_text = "{0} = {1}",
    .nulls_last = "{1} NULLS LAST",
    .unindexed = "{0}",
  },
  .measures = {
    .cast_to_own_type = true,
    .count_type = "",
    // As its own average does.
    .narrow_float = "real",
    .wide_float = "double precision",
    .averaged = "{0}",
    .collation = "",
  },
  .keys = {
    .literal = "quote_literal({0})",
    .literal_of_any_type = true,
    .number_text = "floor({0}::numeric)::text",
    .time_text = "floor(extract(epoch FROM {0})::numeric * 1000000)::text",
    .timestamp = "timestamp '{0}'",
    .instant = "timestamptz '{0}+00'",
    .times_end_in_9999 = false,
    .integer_number = "{0}",
    .decimal_number = "floor({0})",
    .time_number = "date_part('epoch', {0})::bigint",
    .text_number = "",
    .other_number = "",
  },
  .tracing = {
    .transaction_id = "txid_current()",
    .transaction_literal = "'{0}'::xid",
    .count_written_since = "count(*) FILTER (WHERE age(xmin) <= age({0}))",
    .count_temporary_triggers = "",
  },
};
// clang-format on

class PostgresDialect final : public Dialect {
 public:
  std::string_view name() const override { return "PostgreSQL"; }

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
        .one_writer = false,
        .loose_types = false,
        .shows_open_transactions = true,
    };
    return kAbilities;
  }

  StatementKind KindOf(std::string_view /*sql*/) const override { return StatementKind::kPlain; }

  std::string_view FirstRowOnly() const override { return " LIMIT 1"; }

  std::string LockNewTable(std::string_view name) const override {
    // IF NOT EXISTS does not see a table that another transaction has yet to commit.
    return fmt::format("SELECT pg_advisory_xact_lock(hashtextextended('{}', 0))", name);
  }

  std::string EmptyTogether(std::span<const std::string> tables) const override {
    // Never CASCADE: other tables are not ours to empty.
    return fmt::format("TRUNCATE {}", fmt::join(tables, ", "));
  }

  const ZeroDateSql* zero_dates() const override { return nullptr; }
  const CubeSql* cubes() const override { return &kPostgresCubes; }
};

}  // namespace

const Dialect& Postgres() {
  static const PostgresDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
