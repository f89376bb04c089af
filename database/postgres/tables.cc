#include "database/postgres/tables.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "database/postgres/bulk.h"
#include "database/postgres/citus.h"
#include "database/postgres/script.h"
#include "database/postgres/types.h"
#include "database/value_text.h"

namespace windlass::database::postgres {
namespace {

// NAMEDATALEN, less one.
constexpr size_t kLongestName = 63;

constexpr std::string_view kSelectRelations =
    "SELECT nspname, relname, pg_table_is_visible(c.oid), relkind, relpersistence, c.oid, "
    "relhassubclass OR relhasrules, relrowsecurity AND row_security_active(c.oid), "
    "current_setting('citus.version', true) IS NOT NULL "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
    "WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";

// A write to a table may reach its partitions, its children, and what its rules name. A view is a
// rule too, unless a trigger writes in its place.
constexpr std::string_view kSelectParts = R"(
    WITH RECURSIVE part(id) AS (
      SELECT {0}::oid UNION
      SELECT next.id FROM part, LATERAL (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = part.id
        UNION ALL
        SELECT refobjid FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class JOIN pg_depend
          ON (classid, objid, refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
        WHERE ev_class = part.id AND relkind <> 'm' AND NOT (ev_type = '1' AND relhastriggers)
      ) AS next(id))
    SELECT min(id::regclass::text) FILTER (WHERE relkind = 'f'), bool_or(relpersistence = 'u'),
           EXISTS (SELECT FROM pg_rewrite WHERE ev_class = {0} AND ev_type IN ('2', '3')),
           EXISTS (SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid
                   WHERE inhparent = {0} AND NOT relispartition),
           bool_and(id IN (SELECT inhrelid FROM pg_inherits) AND NOT relispartition)
             FILTER (WHERE relkind = 'f')
    FROM part JOIN pg_class ON oid = id)";

std::string FoldedName(const std::string& name, bool quoted) {
  return quoted ? name : absl::AsciiStrToLower(name);
}

std::int64_t IntegerAt(const Result& result, int row, int column) {
  return ParseInteger(PQgetvalue(result.get(), row, column)).value_or(0);
}

char LetterAt(const Result& result, int row, int column) {
  return *PQgetvalue(result.get(), row, column);
}

struct IndexPart {
  std::string column;
  std::string collation;
};
using UniqueIndex = std::vector<IndexPart>;

// An index may have a collation of its own, by which an upsert then compares keys. Where two
// indexes disagree on a column, only one that has the column's collation counts as a key.
void AddUniqueKeys(const std::vector<UniqueIndex>& indexes, Table& table) {
  std::map<std::string, std::set<std::string>> collations;
  for (const UniqueIndex& index : indexes) {
    for (const IndexPart& part : index) collations[part.column].insert(part.collation);
  }
  for (Column& column : table.columns) {
    const std::set<std::string>& used = collations[column.name];
    column.key_collation = used.size() == 1 ? *used.begin() : column.collation;
  }
  for (const UniqueIndex& index : indexes) {
    std::vector<std::string> key;
    for (const IndexPart& part : index) {
      if (table.Find(part.column)->key_collation == part.collation) key.push_back(part.column);
    }
    if (key.size() == index.size()) table.unique_keys.push_back(std::move(key));
  }
}

class PostgresTables : public Tables {
 public:
  explicit PostgresTables(Client& client) : client_(client), types_(client) {}

  absl::StatusOr<std::string> QuoteTable(std::string_view written) const override {
    WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
    return (name.schema.empty() ? "" : Quote(FoldedName(name.schema, name.schema_quoted)) + ".") +
           Quote(FoldedName(name.name, name.name_quoted));
  }

  absl::StatusOr<std::vector<Table>> List() override {
    return Relations(
        "NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema' "
        "AND relname !~ '^windlass_' AND has_schema_privilege(n.oid, 'USAGE') "
        "AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass "
        "AND objid = c.oid AND deptype = 'e') ORDER BY 1, 2");
  }

  absl::StatusOr<std::optional<Table>> Describe(std::string_view written) override {
    WL_ASSIGN(const std::string quoted, QuoteTable(written));
    WL_ASSIGN(std::optional<Table> table, DescribeExactly(quoted));
    if (table) return table;
    WL_ASSIGN(const sql::TableName name, sql::ParseTableName(written));
    WL_ASSIGN(const std::string relation, Literal(client_, name.name));
    WL_ASSIGN(const std::string schema, Literal(client_, name.schema));
    WL_ASSIGN(const std::vector<Table> alike,
              Relations(fmt::format(
                  "lower(relname) = lower({}::name) AND {}", relation,
                  name.schema.empty() ? "pg_table_is_visible(c.oid)"
                                      : fmt::format("lower(nspname) = lower({}::name)", schema))));
    if (alike.size() != 1) return std::nullopt;
    return DescribeExactly(alike[0].sql);
  }

  std::string TypeFor(const Column& column, bool /*in_key*/) const override {
    return TypeHolding(column);
  }

  std::string Retype(const Table& table, const Column& column, const Column& wider) const override {
    std::string type = TypeHolding(wider);
    if (wider.kind == Kind::kText && wider.length >= 0) {
      type = fmt::format("varchar({})", wider.length);
    } else if (wider.form == Form::kInterval) {
      type = "interval";
    } else if (wider.form == Form::kZonedTime) {
      type = "timetz";
    } else if (wider.form == Form::kArray) {
      const Column& element = wider.parts[0];
      if (element.kind == Kind::kOther) return "";
      type = fmt::format("{}[]", UnlimitedTypeName(element));
    }
    const std::string name = Quote(column.name);
    std::string sql = fmt::format("ALTER TABLE {} ALTER {} TYPE {}", table.sql, name, type);
    if (!column.collation.empty()) sql += " COLLATE " + column.collation;
    // The statement's own session may have any time zone, and would make 0.1 into 0.10000000149.
    if (column.kind == Kind::kDate && wider.kind == Kind::kInstant) {
      sql += fmt::format(" USING {}::timestamp AT TIME ZONE {}", name,
                         sql::QuoteWith('\'', client_.settings().timezone));
    } else if (column.kind == Kind::kFloat) {
      sql += fmt::format(" USING {}::text::double precision", name);
    }
    return sql;
  }

  absl::Status Define(const std::string& sql) override {
    return client_.Run(RawRequest(sql)).status();
  }

  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override {
    static constexpr std::string_view kBefore = "SELECT * FROM (";
    const absl::StatusOr<Result> shape = [&]() -> absl::StatusOr<Result> {
      WL_ASSIGN(const Request request,
                MakeRequest(fmt::format("{}{}\n) AS query LIMIT 0", kBefore, sql), bindings));
      return client_.Run(request);
    }();
    if (!shape.ok()) {
      const auto offset = ParseInteger(DetailOf(shape.status(), Detail::kOffset));
      if (!offset) return shape.status();
      const auto inner =
          std::clamp<std::int64_t>(*offset - std::ssize(kBefore), 0, std::ssize(sql));
      return With(shape.status(), Detail::kOffset, std::to_string(inner));
    }
    std::vector<Column> columns;
    for (int i = 0; i < PQnfields(shape->get()); ++i) {
      WL_ASSIGN(Column column,
                types_.ColumnOfType(PQftype(shape->get(), i), PQfmod(shape->get(), i)));
      column.name = PQfname(shape->get(), i);
      column.expression = PQftable(shape->get(), i) == InvalidOid && column.modifier < 0;
      columns.push_back(std::move(column));
    }
    WL_ASSIGN(auto reader, CopyReader::Make(client_, sql, bindings, std::move(columns)));
    // For `check`, which reads no row, where the session's own settings have not found that out.
    const Role role = client_.settings().role;
    if (role == Role::kInspector || (role == Role::kSource && client_.pooled())) {
      WL_TRY(reader->CheckRowSecurity());
    }
    return reader;
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override {
    return MakeWriter(client_, *this, table, std::move(columns), key);
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> WriteNewest(const Table& table,
                                                         const std::vector<Column>& columns,
                                                         const std::vector<size_t>& key,
                                                         size_t newest) override {
    return MakeWriter(client_, *this, table, columns, key, newest);
  }

  bool has_savepoints() const override { return true; }
  bool CanPassOver(const absl::Status& error) const override {
    const std::string code = DetailOf(error, Detail::kCode);
    return code.starts_with("22") || code.starts_with("23");
  }

 private:
  Table RelationAt(const Result& result, int row) const {
    Table table{PQgetvalue(result.get(), row, 0), PQgetvalue(result.get(), row, 1)};
    table.sql =
        (LetterAt(result, row, 2) == 't' ? "" : Quote(table.schema) + ".") + Quote(table.name);
    const char kind = LetterAt(result, row, 3);
    table.view = kind == 'v' || kind == 'm';
    if (kind == 'f') table.not_atomic = "it is a foreign table, which commits apart";
    table.unlogged = LetterAt(result, row, 4) == 'u';
    table.hides_rows = LetterAt(result, row, 7) == 't';
    table.name_limit = kLongestName;
    return table;
  }

  absl::StatusOr<std::vector<Table>> Relations(const std::string& condition) {
    WL_ASSIGN(const Result result,
              client_.Run(RawRequest(fmt::format("{} AND {}", kSelectRelations, condition))));
    std::vector<Table> tables;
    tables.reserve(PQntuples(result.get()));
    for (int i = 0; i < PQntuples(result.get()); ++i) tables.push_back(RelationAt(result, i));
    return tables;
  }

  // Three plain queries in one round trip cost less to plan than one that joins them.
  absl::StatusOr<std::optional<Table>> DescribeExactly(const std::string& quoted) {
    WL_ASSIGN(const std::string name, Literal(client_, quoted));
    WL_ASSIGN(
        const std::vector<Result> results,
        RunScript(
            client_,
            fmt::format(
                "{0} AND c.oid = to_regclass({1}); "
                "SELECT attname, format_type(atttypid, atttypmod), attnotnull, "
                "atthasdef OR attidentity <> '', attgenerated <> '', atttypid, atttypmod, attnum, "
                "attidentity, attcollation "
                "FROM pg_attribute WHERE attrelid = to_regclass({1}) AND attnum > 0 "
                "AND NOT attisdropped ORDER BY attnum; "
                "SELECT indkey, indnkeyatts, indisprimary, indimmediate AND NOT indisexclusion, "
                "indcollation FROM pg_index "
                "WHERE indrelid = to_regclass({1}) AND indisunique AND indisvalid "
                "AND indpred IS NULL AND indexprs IS NULL",
                kSelectRelations, name)));
    if (PQntuples(results[0].get()) == 0) return std::nullopt;
    Table table = RelationAt(results[0], 0);
    std::map<std::string, size_t> places;  // by number
    for (int i = 0; i < PQntuples(results[1].get()); ++i) {
      places[PQgetvalue(results[1].get(), i, 7)] = table.columns.size();
      WL_ASSIGN(table.columns.emplace_back(), ColumnAt(results[1], i));
    }
    WL_TRY(ReadKeys(results[2], places, table));
    if (LetterAt(results[0], 0, 6) == 't') WL_TRY(ReadParts(IntegerAt(results[0], 0, 5), table));
    if (LetterAt(results[0], 0, 8) == 't') {
      WL_ASSIGN(const std::string fixed, DistributionColumn(client_, table.sql));
      for (Column& column : table.columns) column.identity |= column.name == fixed;
    }
    return table;
  }

  absl::StatusOr<Column> ColumnAt(const Result& result, int row) {
    WL_ASSIGN(Column column,
              types_.ColumnOfType(static_cast<Oid>(IntegerAt(result, row, 5)),
                                  static_cast<std::int32_t>(IntegerAt(result, row, 6))));
    column.name = PQgetvalue(result.get(), row, 0);
    column.type = PQgetvalue(result.get(), row, 1);
    column.nullable = LetterAt(result, row, 2) != 't';
    column.has_default = LetterAt(result, row, 3) == 't';
    column.generated = LetterAt(result, row, 4) == 't';
    column.identity = LetterAt(result, row, 8) == 'a';
    WL_ASSIGN(column.collation, CollationName(PQgetvalue(result.get(), row, 9)));
    return column;
  }

  // Empty for none, and for the database's default.
  absl::StatusOr<std::string> CollationName(const std::string& oid) {
    if (oid == "0" || oid == "100") return "";
    WL_ASSIGN(
        const Result name,
        client_.Run(RawRequest("SELECT format('%s.%I', collnamespace::regnamespace, collname) "
                               "FROM pg_collation WHERE oid = " +
                               oid)));
    return PQntuples(name.get()) == 0 ? "" : PQgetvalue(name.get(), 0, 0);
  }

  absl::Status ReadKeys(const Result& indexes, std::map<std::string, size_t>& places,
                        Table& table) {
    std::vector<UniqueIndex> unique;
    for (int i = 0; i < PQntuples(indexes.get()); ++i) {
      const std::vector<std::string> numbers = absl::StrSplit(PQgetvalue(indexes.get(), i, 0), ' ');
      const std::vector<std::string> oids = absl::StrSplit(PQgetvalue(indexes.get(), i, 4), ' ');
      UniqueIndex index(IntegerAt(indexes, i, 1));
      for (size_t k = 0; k < index.size(); ++k) {
        index[k].column = table.columns[places[numbers[k]]].name;
        WL_ASSIGN(index[k].collation, CollationName(oids[k]));
        if (LetterAt(indexes, i, 2) == 't') table.primary_key.push_back(index[k].column);
      }
      if (LetterAt(indexes, i, 3) == 't') unique.push_back(std::move(index));
    }
    AddUniqueKeys(unique, table);
    return absl::OkStatus();
  }

  absl::Status ReadParts(std::int64_t oid, Table& table) {
    WL_ASSIGN(const Result parts, client_.Run(RawRequest(fmt::format(kSelectParts, oid))));
    table.unlogged = LetterAt(parts, 0, 1) == 't';
    table.has_rules = LetterAt(parts, 0, 2) == 't';
    if (table.not_atomic.empty() && PQgetisnull(parts.get(), 0, 0) == 0) {
      table.not_atomic = fmt::format("it writes to the foreign table `{}`, which commits apart",
                                     PQgetvalue(parts.get(), 0, 0));
      table.inserts_atomic = !table.view && !table.has_rules && LetterAt(parts, 0, 4) == 't';
    }
    // An index of a parent does not cover the rows of the tables that inherit from it.
    if (LetterAt(parts, 0, 3) == 't') table.unique_keys.clear();
    return absl::OkStatus();
  }

  Client& client_;
  TypeCatalog types_;
};

}  // namespace

std::unique_ptr<Tables> MakeTables(Client& client) {
  return std::make_unique<PostgresTables>(client);
}

}  // namespace windlass::database::postgres
