// PostgreSQL as the source of a mirror.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <map>

#include "database/mirror/kinds.h"
#include "database/value_text.h"

namespace windlass::database {
namespace {

// Reads only the catalog's tables, which a snapshot covers; its functions see the present. Tables
// that cannot be read are listed too, so that none is left out in silence.
constexpr std::string_view kListTables = R"(
  WITH RECURSIVE tree(root, part) AS (
    SELECT inhparent, inhrelid FROM pg_inherits i
    WHERE to_jsonb(i)->>'inhdetachpending' IS DISTINCT FROM 'true'
    UNION ALL
    SELECT root, inhrelid FROM tree JOIN pg_inherits i ON inhparent = part
    WHERE to_jsonb(i)->>'inhdetachpending' IS DISTINCT FROM 'true'),
  below AS (
    SELECT root, string_agg(part::text, ' ' ORDER BY part) AS parts,
           sum(greatest(reltuples, 0)) FILTER (WHERE relkind = 'r') AS size,
           bool_or(relkind = 'f') AS remote
    FROM tree JOIN pg_class ON oid = part GROUP BY root)
  SELECT nspname, relname, relkind::text, concat_ws(' ', c.oid, parts),
         coalesce(size, greatest(reltuples, 0))::bigint, relkind = 'f' OR remote IS TRUE,
         has_schema_privilege(n.oid, 'USAGE') IS NOT FALSE, row_security_active(c.oid) IS TRUE,
         CASE WHEN NOT has_table_privilege(c.oid, 'SELECT') THEN (
           SELECT string_agg(attname, chr(1)) FROM pg_attribute
           WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
             AND NOT has_column_privilege(c.oid, attnum, 'SELECT')) END,
         quote_ident(current_user), quote_ident(nspname), quote_ident(relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN below ON root = c.oid
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
    AND nspname !~ '^pg_' AND nspname <> 'information_schema' AND relname !~ '^windlass_'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass
                    AND objid = c.oid AND deptype = 'e')
  ORDER BY 1, 2)";

// Finds a table whose rows, name, columns or partitions are no longer those of the snapshot. To an
// older snapshot, a table that was truncated or rewritten looks empty.
constexpr std::string_view kFindChanged = R"(
  SELECT 1 FROM unnest(:roots::oid[], :parts::oid[]) AS held(root, part)
  JOIN pg_class c ON c.oid = part JOIN pg_namespace n ON n.oid = relnamespace
  WHERE coalesce(pg_relation_filenode(part), 0) <> relfilenode
     OR relispartition AND pg_partition_root(part) IS DISTINCT FROM root
     OR part = root AND (
       to_regclass(format('%I.%I', nspname, relname)) IS DISTINCT FROM part
       OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = part AND attnum > 0
                  AND NOT attisdropped AND attname::text IS DISTINCT FROM
                  (pg_identify_object_as_address(1259, part, attnum)).object_names[3])))";

class PostgresMirrorSource final : public MirrorSource {
 public:
  using MirrorSource::MirrorSource;

  absl::StatusOr<std::vector<SourceTable>> List() override {
    WL_ASSIGN(const Rows rows, connection().Query(kListTables, {}, Connection::kAllRows));
    std::vector<SourceTable> tables;
    tables.reserve(rows.values.size());
    for (const std::vector<Scalar>& row : rows.values) tables.push_back(TableOf(row));
    return tables;
  }

  // The warehouse does not have the source's domains, so a column gets the type beneath.
  absl::StatusOr<std::optional<Table>> Describe(const SourceTable& source) override {
    WL_ASSIGN(std::optional<Table> table, MirrorSource::Describe(source));
    if (!table) return table;
    for (Column& column : table->columns) {
      const std::string sql =
          fmt::format("SELECT format_type({}, {})", column.oid, column.modifier);
      std::string& type = types_[sql];
      if (type.empty()) {
        WL_ASSIGN(const Rows found, connection().Query(sql, {}, 1));
        type = FormatScalar(found.values.at(0).at(0));
      }
      column.type = type;
    }
    return table;
  }

  // The settings make values and hashes independent of the role's own, and let a long copy finish.
  absl::Status Begin(const std::string& exported) override {
    const std::string import = fmt::format("SET TRANSACTION SNAPSHOT '{}'", exported);
    return Start({"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                  exported.empty() ? "SELECT" : import,
                  "SELECT set_config('extra_float_digits', '3', true), "
                  "set_config('bytea_output', 'hex', true), "
                  "set_config('IntervalStyle', 'postgres', true), "
                  "set_config('row_security', 'off', true), "
                  "set_config('idle_in_transaction_session_timeout', '0', true)"});
  }

  absl::StatusOr<bool> Hold(std::span<const SourceTable* const> tables) override {
    std::vector<std::int64_t> roots;
    std::vector<std::int64_t> parts;
    for (const SourceTable* table : tables) {
      // LOCK TABLE would need the right to read every column.
      const absl::Status locked =
          connection().Query(fmt::format("SELECT FROM {} LIMIT 0", table->sql), {}, 0).status();
      const std::string code = DetailOf(locked, Detail::kCode);
      if (code == "42P01" || code == "3F000") return false;
      WL_TRY(locked);
      parts.insert(parts.end(), table->parts.begin(), table->parts.end());
      roots.resize(parts.size(), table->parts.front());
    }
    WL_ASSIGN(const Rows changed,
              connection().Query(kFindChanged,
                                 {{"roots", "{" + absl::StrJoin(roots, ",") + "}"},
                                  {"parts", "{" + absl::StrJoin(parts, ",") + "}"}},
                                 1));
    return changed.values.empty();
  }

  // The types' own hash functions call 1.0 and 1.00 equal, so the row is hashed as text.
  std::string RowHash(std::span<const Column> columns) const override {
    return fmt::format("hashtextextended(ROW({})::text COLLATE \"C\", 0)",
                       ColumnLists(connection().tables(), columns, {}).All());
  }

  std::string TextHash(const std::string& value) const override {
    return fmt::format(
        "('x' || left(encode(sha256(convert_to(concat({}), 'UTF8')), 'hex'), 3))::bit(12)::integer",
        value);
  }

 private:
  SourceTable TableOf(const std::vector<Scalar>& row) const {
    const auto text = [&row](size_t column) { return FormatScalar(row[column]); };
    const Tables& tables = connection().tables();
    SourceTable table{.schema = text(0),
                      .name = text(1),
                      .sql = tables.Quote(text(0)) + "." + tables.Quote(text(1)),
                      .view = text(2) == "v" || text(2) == "m",
                      .steady = !std::get<bool>(row[5]),
                      .estimate = std::get<std::int64_t>(row[4])};
    for (const absl::string_view part : absl::StrSplit(text(3), ' ')) {
      table.parts.push_back(*ParseInteger(ToStd(part)));
    }
    // A query also reads a partition that was attached after the snapshot.
    if (table.parts.size() > 1 || text(2) == "p") {
      table.condition = fmt::format("tableoid IN ({})", absl::StrJoin(table.parts, ", "));
    }
    const std::string role = text(9);
    table.unreadable = absl::StrSplit(text(8), '\1', absl::SkipEmpty());
    table.grant = fmt::format("GRANT SELECT ON {}.{} TO {}", text(10), text(11), role);
    if (!std::get<bool>(row[6])) {
      table.obstacle = fmt::format("GRANT USAGE ON SCHEMA {} TO {}", text(10), role);
    } else if (std::get<bool>(row[7])) {
      table.obstacle = fmt::format("ALTER ROLE {} BYPASSRLS", role);
    }
    return table;
  }

  std::map<std::string, std::string> types_;  // by the query for each
};

}  // namespace

std::unique_ptr<MirrorSource> MakePostgresSource(Connection& connection) {
  return std::make_unique<PostgresMirrorSource>(connection);
}

}  // namespace windlass::database
