// PostgreSQL's SQL.
#include <fmt/format.h>

#include "sql/cube_sql.h"
#include "sql/dialects/dialects.h"
#include "sql/model_sql.h"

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
    .may_have_function =
        "SELECT 1 FROM pg_proc WHERE oid >= 16384 AND lower(proname) = lower(:name) LIMIT 1",
    .reader_warning = "",
  },
  .statements = {
    .create_table_as = "CREATE TABLE {0} AS ",
    .create_scratch_table_as = "CREATE UNLOGGED TABLE {0} AS ",
    .table_options = "",
    .analyze = "ANALYZE {0} ({1})",
    .create_index = "CREATE INDEX {0} ON {1} ({2})",
    .lock_rows = " FOR UPDATE",
    .on_conflict = " ON CONFLICT ({0}) DO UPDATE SET {1}",
    .take_new = "{0} = excluded.{0}",
    .delete_returns_rows = true,
    .delete_where = "DELETE FROM {0} AS d WHERE {1}",
    .update_joined = "UPDATE {0} AS d SET {3} FROM {1} AS s WHERE {2} AND ({4})",
    .take_joined = "{0} = s.{0}",
    // A partition's facts fall into few groups, such as those of some days. The planner expects the
    // spread of the whole table and would sort them, which takes over twice as long as hashing. So
    // does a hash table that spills to disk, so it gets an index build's memory, up to 32 MB.
    .prefer_hashing =
        "SELECT set_config('enable_sort', 'off', true), set_config('work_mem', (greatest("
        "pg_size_bytes(current_setting('work_mem')), least(pg_size_bytes(current_setting("
        "'maintenance_work_mem')), pg_size_bytes('32MB'))) / 1024)::text, true)",
    .prefer_default =
        "SELECT set_config('enable_sort', NULL, true), set_config('work_mem', NULL, true)",
    .subqueries_seek = true,
  },
  .changes = {
    .views = CubeSql::Changes::Views::kReplace,
    .tables = CubeSql::Changes::Tables::kAlter,
    .savepoints = true,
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

constexpr ModelSql kPostgresModels{
    .kind_of =
        "SELECT CASE relkind WHEN 'v' THEN 'view' ELSE 'table' END FROM pg_class "
        "WHERE oid = to_regclass(:table)",
    // A view is tied to the very table that it reads, so each must be dropped and made again.
    .attachments = R"(
        WITH RECURSIVE family(id, depth) AS (
          SELECT to_regclass(:table)::oid, 0
          UNION
          SELECT r.ev_class, depth + 1 FROM family
          JOIN pg_depend ON refobjid = id AND refclassid = 'pg_class'::regclass
            AND classid = 'pg_rewrite'::regclass
          JOIN pg_rewrite r ON r.oid = objid AND r.ev_class <> id AND r.rulename = '_RETURN'
          WHERE depth < 1000)
        SELECT CASE depth WHEN 0 THEN '' ELSE label END, role, undo, redo
        FROM (SELECT id, max(depth) AS depth FROM family GROUP BY id) AS member
        JOIN pg_class c ON c.oid = id,
        LATERAL (SELECT id::regclass::text AS label, CASE relkind WHEN 'v' THEN 'VIEW'
                   WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END AS sort) AS named,
        LATERAL (
          SELECT 1, 'view', format('DROP %s %s', sort, label),
                 format('CREATE %s %s%s AS %s', sort, label,
                        ' WITH (' || array_to_string(reloptions, ', ') || ')',
                        rtrim(pg_get_viewdef(id), ';'))
          WHERE depth > 0
          UNION ALL
          SELECT 2, 'grant', '', format('ALTER %s %s OWNER TO %s', sort, label, relowner::regrole)
          WHERE pg_get_userbyid(relowner) <> current_user
          UNION ALL
          SELECT 3, 'grant', '', format('GRANT %s%s ON %s TO %s%s', privilege_type, part, label,
                   CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                   CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
          FROM (SELECT '', relacl UNION ALL SELECT format(' (%I)', attname), attacl
                FROM pg_attribute WHERE attrelid = id AND NOT attisdropped) AS held(part, acl),
               aclexplode(acl)
          WHERE grantee <> relowner
          UNION ALL
          SELECT 4, 'index', '', format('ALTER TABLE %s ADD CONSTRAINT %I %s', label, conname,
                                        pg_get_constraintdef(k.oid))
          FROM pg_constraint k WHERE conrelid = id AND contype IN ('p', 'u', 'x', 'c', 'f')
          UNION ALL
          SELECT 5, 'index', '', pg_get_indexdef(indexrelid) FROM pg_index
          WHERE indrelid = id AND NOT EXISTS (
            SELECT FROM pg_constraint WHERE conrelid = id AND conindid = indexrelid
              AND contype <> 'f')
          UNION ALL
          SELECT 6, 'needed', '', pg_get_triggerdef(t.oid) FROM pg_trigger t
          WHERE tgrelid = id AND NOT tgisinternal
          UNION ALL
          SELECT 7, 'needed', '', format('ALTER TABLE %s %s ROW LEVEL SECURITY', label, word)
          FROM (VALUES ('ENABLE', relrowsecurity), ('FORCE', relforcerowsecurity)) AS s(word, used)
          WHERE used
          UNION ALL
          SELECT 8, 'needed', '', format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', policyname,
                   label, permissive, cmd,
                   (SELECT string_agg(quote_ident(one), ', ') FROM unnest(roles) AS one),
                   ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
          FROM pg_policies
          WHERE tablename = relname AND quote_ident(schemaname) = relnamespace::regnamespace::text
          UNION ALL
          SELECT 9, 'grant', '', CASE objsubid
                   WHEN 0 THEN format('COMMENT ON %s %s IS %L', sort, label, description)
                   ELSE format('COMMENT ON COLUMN %s.%I IS %L', label, attname, description) END
          FROM pg_description LEFT JOIN pg_attribute ON attrelid = id AND attnum = objsubid
          WHERE objoid = id AND classoid = 'pg_class'::regclass
            AND (depth > 0 OR objsubid > 0 OR relkind = 'r')
          UNION ALL
          SELECT 10, 'shards', '', '' FROM pg_trigger
          WHERE tgrelid = id AND tgfoid::regproc::text = 'citus_truncate_trigger'
        ) AS attached(place, role, undo, redo)
        ORDER BY depth, id, place)",
    .create_schema = "CREATE SCHEMA IF NOT EXISTS {0}",
    .schema_exists = "SELECT 1 FROM pg_namespace WHERE nspname = :schema",
    .rename_table = "ALTER TABLE {0} RENAME TO {1}",
    .add_column = "ALTER TABLE {0} ADD COLUMN {1} {2}",
    .drop_temporary = "DROP TABLE IF EXISTS pg_temp.{0}",
    .prepare_for_joins = "ANALYZE {0} ({1})",
    .joins_fully = true,
    .release_lock = "",
    .typed_null = "CAST(NULL AS {0})",
    .time_value = "CAST({0} AS timestamptz)",
    .text_literal = "quote_literal(CAST({0} AS text))",
    .time_literal = "quote_literal(CAST({0} AS timestamptz)) || '::timestamptz'",
    .long_index_part = "{0}",
};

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
  const ModelSql* models() const override { return &kPostgresModels; }
};

}  // namespace

const Dialect& Postgres() {
  static const PostgresDialect dialect;
  return dialect;
}

}  // namespace windlass::sql
