#include "database/postgres/tables.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <map>

#include "database/postgres/bulk.h"
#include "database/value_text.h"

namespace windlass::database::postgres {
namespace {

struct KnownType {
  Oid oid;
  std::string_view name;
  Kind kind;
  int bits = 64;
};

constexpr std::array<KnownType, 18> kKnownTypes = {{
    {16, "boolean", Kind::kBoolean},
    {17, "bytea", Kind::kBytes},
    {20, "bigint", Kind::kInteger},
    {21, "smallint", Kind::kInteger, 16},
    {23, "integer", Kind::kInteger, 32},
    {25, "text", Kind::kText},
    {114, "json", Kind::kJson},
    {700, "real", Kind::kFloat, 32},
    {701, "double precision", Kind::kFloat},
    {1042, "bpchar", Kind::kText},
    {1043, "varchar", Kind::kText},
    {1082, "date", Kind::kDate},
    {1083, "time", Kind::kTime},
    {1114, "timestamp", Kind::kTimestamp},
    {1184, "timestamptz", Kind::kInstant},
    {1700, "numeric", Kind::kDecimal},
    {2950, "uuid", Kind::kUuid},
    {3802, "jsonb", Kind::kJson},
}};

// Types below this OID are the same in every database.
constexpr Oid kFirstLocalOid = 10000;

constexpr std::string_view kSelectRelations =
    "SELECT nspname, relname, pg_table_is_visible(c.oid), relkind, relpersistence "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
    "WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";

std::string FoldedName(const std::string& name, bool quoted) {
  return quoted ? name : absl::AsciiStrToLower(name);
}

std::int64_t IntegerAt(const Result& result, int row, int column) {
  return ParseInteger(PQgetvalue(result.get(), row, column)).value_or(0);
}

char LetterAt(const Result& result, int row, int column) {
  return *PQgetvalue(result.get(), row, column);
}

std::string SpellType(std::string_view name, const Column& column) {
  if (column.modifier < 0) return std::string(name);
  if (column.kind == Kind::kDecimal)
    return fmt::format("numeric({},{})", column.precision, column.scale);
  return fmt::format("{}({})", name, column.kind == Kind::kText ? column.length : column.scale);
}

class PostgresTables : public Tables {
 public:
  explicit PostgresTables(Session& session) : session_(session) {}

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
    WL_ASSIGN(const std::string relation, Literal(session_, name.name));
    WL_ASSIGN(const std::string schema, Literal(session_, name.schema));
    WL_ASSIGN(const std::vector<Table> alike,
              Relations(fmt::format(
                  "lower(relname) = lower({}::name) AND {}", relation,
                  name.schema.empty() ? "pg_table_is_visible(c.oid)"
                                      : fmt::format("lower(nspname) = lower({}::name)", schema))));
    if (alike.size() != 1) return std::nullopt;
    return DescribeExactly(alike[0].sql);
  }

  std::string TypeFor(const Column& column, bool /*in_key*/) const override {
    if (column.oid != 0) return column.oid < kFirstLocalOid ? column.type : "text";
    if (column.kind == Kind::kInteger) {
      const int bits = column.bits + (column.is_unsigned ? 1 : 0);
      return bits > 64 ? "numeric(20,0)" : bits > 32 ? "bigint" : "integer";
    }
    if (column.kind == Kind::kDecimal && column.precision > 0) {
      return fmt::format("numeric({},{})", column.precision, column.scale);
    }
    if (column.kind == Kind::kFloat) return "double precision";
    const auto* known = std::ranges::find(kKnownTypes, column.kind, &KnownType::kind);
    return std::string(known == kKnownTypes.end() ? "text" : known->name);
  }

  absl::Status Define(const std::string& sql) override {
    return session_.Run(RawRequest(sql)).status();
  }

  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override {
    static constexpr std::string_view kBefore = "SELECT * FROM (";
    const absl::StatusOr<Result> shape = [&]() -> absl::StatusOr<Result> {
      WL_ASSIGN(const Request request,
                MakeRequest(fmt::format("{}{}\n) AS query LIMIT 0", kBefore, sql), bindings));
      return session_.Run(request);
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
      Column& column = columns.emplace_back(Column{PQfname(shape->get(), i)});
      column.oid = PQftype(shape->get(), i);
      column.modifier = PQfmod(shape->get(), i);
      const std::string_view name = Classify(column);
      WL_ASSIGN(column.type, name.empty() ? OtherTypeName(column) : SpellType(name, column));
    }
    return CopyReader::Make(session_, sql, bindings, std::move(columns));
  }

  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override {
    return MakeWriter(session_, *this, table, std::move(columns), key);
  }

 private:
  absl::StatusOr<std::string> OtherTypeName(const Column& column) {
    std::string& name = type_names_[{column.oid, column.modifier}];
    if (name.empty()) {
      WL_ASSIGN(const Result result,
                session_.Run(RawRequest(
                    fmt::format("SELECT format_type({}, {})", column.oid, column.modifier))));
      name = PQgetvalue(result.get(), 0, 0);
    }
    return name;
  }

  Table RelationAt(const Result& result, int row) const {
    Table table{PQgetvalue(result.get(), row, 0), PQgetvalue(result.get(), row, 1)};
    table.sql =
        (LetterAt(result, row, 2) == 't' ? "" : Quote(table.schema) + ".") + Quote(table.name);
    const char kind = LetterAt(result, row, 3);
    table.view = kind == 'v' || kind == 'm';
    if (kind == 'f') table.not_atomic = "it is a foreign table, which commits apart";
    table.unlogged = LetterAt(result, row, 4) == 'u';
    return table;
  }

  absl::StatusOr<std::vector<Table>> Relations(const std::string& condition) {
    WL_ASSIGN(const Result result,
              session_.Run(RawRequest(fmt::format("{} AND {}", kSelectRelations, condition))));
    std::vector<Table> tables;
    tables.reserve(PQntuples(result.get()));
    for (int i = 0; i < PQntuples(result.get()); ++i) tables.push_back(RelationAt(result, i));
    return tables;
  }

  // Three plain queries in one round trip cost less to plan than one that joins them.
  absl::StatusOr<std::optional<Table>> DescribeExactly(const std::string& quoted) {
    WL_ASSIGN(const std::string name, Literal(session_, quoted));
    WL_ASSIGN(
        const std::vector<Result> results,
        RunScript(
            session_,
            fmt::format(
                "{0} AND c.oid = to_regclass({1}); "
                "SELECT attname, format_type(atttypid, atttypmod), attnotnull, "
                "atthasdef OR attidentity <> '', attgenerated <> '', atttypid, atttypmod, attnum "
                "FROM pg_attribute WHERE attrelid = to_regclass({1}) AND attnum > 0 "
                "AND NOT attisdropped ORDER BY attnum; "
                "SELECT indkey, indnkeyatts, indisprimary, indimmediate FROM pg_index "
                "WHERE indrelid = to_regclass({1}) AND indisunique AND indisvalid "
                "AND indpred IS NULL AND indexprs IS NULL",
                kSelectRelations, name)));
    if (PQntuples(results[0].get()) == 0) return std::nullopt;
    Table table = RelationAt(results[0], 0);

    std::map<std::string, std::string> by_number;
    const Result& columns = results[1];
    for (int i = 0; i < PQntuples(columns.get()); ++i) {
      Column column{PQgetvalue(columns.get(), i, 0),
                    PQgetvalue(columns.get(), i, 1),
                    Kind::kOther,
                    LetterAt(columns, i, 2) != 't',
                    LetterAt(columns, i, 3) == 't',
                    LetterAt(columns, i, 4) == 't'};
      column.oid = static_cast<Oid>(IntegerAt(columns, i, 5));
      column.modifier = static_cast<std::int32_t>(IntegerAt(columns, i, 6));
      WL_TRY(LookBeneathDomains(column));
      Classify(column);
      by_number[PQgetvalue(columns.get(), i, 7)] = column.name;
      table.columns.push_back(std::move(column));
    }
    const Result& indexes = results[2];
    for (int i = 0; i < PQntuples(indexes.get()); ++i) {
      std::vector<std::string> key = absl::StrSplit(PQgetvalue(indexes.get(), i, 0), ' ');
      key.resize(IntegerAt(indexes, i, 1));
      for (std::string& part : key) part = by_number[part];
      if (LetterAt(indexes, i, 2) == 't') table.primary_key = key;
      if (LetterAt(indexes, i, 3) == 't') table.unique_keys.push_back(std::move(key));
    }
    return table;
  }

  absl::Status LookBeneathDomains(Column& column) {
    while (column.oid >= kFirstLocalOid) {
      WL_ASSIGN(const Result base,
                session_.Run(RawRequest(fmt::format(
                    "SELECT typbasetype, typtypmod FROM pg_type WHERE oid = {} AND typtype = 'd'",
                    column.oid))));
      if (PQntuples(base.get()) == 0) break;
      column.oid = static_cast<Oid>(IntegerAt(base, 0, 0));
      column.modifier = static_cast<std::int32_t>(IntegerAt(base, 0, 1));
    }
    return absl::OkStatus();
  }

  Session& session_;
  std::map<std::pair<Oid, std::int32_t>, std::string> type_names_;
};

}  // namespace

std::string_view Classify(Column& column) {
  const auto* known = std::ranges::find(kKnownTypes, column.oid, &KnownType::oid);
  if (known == kKnownTypes.end()) {
    column.kind = Kind::kOther;
    return {};
  }
  column.kind = known->kind;
  column.bits = known->bits;
  if (column.modifier < 0) return known->name;
  const std::int32_t packed = column.modifier - 4;  // after the size of a header
  if (column.kind == Kind::kText) {
    column.length = packed;
  } else if (column.kind == Kind::kDecimal) {
    column.precision = packed >> 16;
    column.scale = ((packed & 0x7FF) ^ 0x400) - 0x400;  // eleven bits, signed
  } else {
    column.scale = column.modifier;
  }
  return known->name;
}

std::unique_ptr<Tables> MakeTables(Session& session) {
  return std::make_unique<PostgresTables>(session);
}

}  // namespace windlass::database::postgres
