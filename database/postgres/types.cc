#include "database/postgres/types.h"

#include <algorithm>
#include <array>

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

// The other types that windlass understands, by the function that reads their text.
struct OtherType {
  std::string_view input;
  Form form = Form::kPlain;
  std::int64_t length = -1;
};

constexpr auto kOtherTypes = std::to_array<OtherType>({
    {"bit_in", Form::kBitString},
    {"varbit_in", Form::kBitString},
    {"cash_in", Form::kMoney},
    {"interval_in", Form::kInterval},
    {"timetz_in", Form::kZonedTime},
    {"charin", Form::kPlain, 1},
    {"namein", Form::kPlain, 63},
    {"cidr_in"},
    {"enum_in"},
    {"inet_in"},
    {"jsonpath_in"},
    {"macaddr_in"},
    {"macaddr8_in"},
    {"pg_lsn_in"},
    {"xml_in"},
    // PostGIS keeps doubles, and prints them in hexadecimal, so they cannot be read back.
    {"geography_in"},
    {"geometry_in"},
    {"citextin"},
});

Column ColumnOfKnown(const KnownType& known, std::int32_t modifier) {
  Column column{.type = std::string(known.name),
                .kind = known.kind,
                .bits = known.bits,
                .oid = known.oid,
                .modifier = modifier};
  if (modifier < 0) return column;
  const std::int32_t packed = modifier - 4;  // after the size of a header
  if (column.kind == Kind::kText) {
    column.length = packed;
    column.type += fmt::format("({})", packed);
  } else if (column.kind == Kind::kDecimal) {
    column.precision = packed >> 16;
    column.scale = ((packed & 0x7FF) ^ 0x400) - 0x400;  // eleven bits, signed
    column.type += fmt::format("({},{})", column.precision, column.scale);
  } else {
    column.scale = modifier;
    column.type += fmt::format("({})", modifier);
  }
  return column;
}

bool HasMoney(const Column& column) {
  return column.form == Form::kMoney || std::ranges::any_of(column.parts, HasMoney);
}

// Whether a column in any database can have this built-in type, and take each value as its text.
// The others refer to objects of their own database, are internal, or are pseudo-types.
bool IsPortable(std::string_view type) {
  static constexpr auto kStarts = std::to_array<std::string_view>(
      {"aclitem", "any", "cstring", "gtsvector", "pg_", "record", "reg", "unknown", "void"});
  return type.starts_with("pg_lsn") || type.starts_with("pg_snapshot") ||
         std::ranges::none_of(kStarts, [type](auto start) { return type.starts_with(start); });
}

}  // namespace

absl::StatusOr<Column> TypeCatalog::ColumnOfType(Oid oid, std::int32_t modifier) {
  const auto* known = std::ranges::find(kKnownTypes, oid, &KnownType::oid);
  if (known != kKnownTypes.end()) return ColumnOfKnown(*known, modifier);
  if (const auto found = built_in_.find({oid, modifier}); found != built_in_.end()) {
    return found->second;
  }
  WL_ASSIGN(Column column, LookUp(oid, modifier));
  if (oid < kFirstLocalOid && !HasMoney(column)) built_in_[{oid, modifier}] = column;
  return column;
}

absl::StatusOr<Column> TypeCatalog::LookUp(Oid oid, std::int32_t modifier) {
  WL_ASSIGN(const Result type,
            client_.Run(RawRequest(fmt::format(
                "SELECT format_type(oid, {}), proname, typbasetype, typtypmod, typelem, typdelim, "
                "typrelid FROM pg_catalog.pg_type, LATERAL (SELECT proname FROM pg_catalog.pg_proc "
                "WHERE oid = typinput) AS p WHERE oid = {}",
                modifier, oid))));
  if (PQntuples(type.get()) == 0) return Failed("a column's type was dropped while it was read");
  const auto field = [&type](int at) { return std::string_view(PQgetvalue(type.get(), 0, at)); };
  const auto number = [&field](int at) { return ParseInteger(field(at)).value_or(0); };
  const std::string_view input = field(1);
  if (input == "domain_in") {
    return ColumnOfType(static_cast<Oid>(number(2)), static_cast<std::int32_t>(number(3)));
  }
  Column column{.type = std::string(field(0)),
                .kind = Kind::kOther,
                .oid = oid,
                .modifier = modifier,
                .form = Form::kUnknown,
                .mark = field(5)[0]};
  const auto* other = std::ranges::find(kOtherTypes, input, &OtherType::input);
  if (other != kOtherTypes.end()) {
    column.form = other->form;
    column.length = other->length;
    if (column.form == Form::kMoney) WL_TRY(ReadMoneyFormat(column));
  } else if (input == "array_in") {
    // An array's modifier is that of its elements.
    WL_ASSIGN(column.parts.emplace_back(), ColumnOfType(static_cast<Oid>(number(4)), modifier));
    column.form = Form::kArray;
  } else if (input == "range_in") {
    WL_TRY(AddParts(
        column, Form::kRange,
        fmt::format("SELECT rngsubtype, -1 FROM pg_catalog.pg_range WHERE rngtypid = {}", oid)));
  } else if (input == "multirange_in") {
    WL_TRY(AddParts(
        column, Form::kRanges,
        fmt::format("SELECT rngtypid, -1 FROM pg_catalog.pg_range WHERE rngmultitypid = {}", oid)));
  } else if (input == "record_in" && number(6) != 0) {
    WL_TRY(AddParts(column, Form::kRecord,
                    fmt::format("SELECT atttypid, atttypmod FROM pg_catalog.pg_attribute WHERE "
                                "attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                                number(6))));
  }
  return column;
}

absl::Status TypeCatalog::AddParts(Column& column, Form form, const std::string& query) {
  WL_ASSIGN(const Result parts, client_.Run(RawRequest(query)));
  for (int i = 0; i < PQntuples(parts.get()); ++i) {
    const auto number = [&](int at) { return ParseInteger(PQgetvalue(parts.get(), i, at)); };
    WL_ASSIGN(column.parts.emplace_back(),
              ColumnOfType(static_cast<Oid>(number(0).value_or(0)),
                           static_cast<std::int32_t>(number(1).value_or(-1))));
  }
  column.form = form;
  return absl::OkStatus();
}

// Both come from `lc_monetary`.
absl::Status TypeCatalog::ReadMoneyFormat(Column& column) {
  WL_ASSIGN(const Result format,
            client_.Run(RawRequest("SELECT scale(0::money::numeric), "
                                   "coalesce(substring(1.5::money::text, '1(.)5'), '.')")));
  column.scale = static_cast<int>(ParseInteger(PQgetvalue(format.get(), 0, 0)).value_or(0));
  column.mark = *PQgetvalue(format.get(), 0, 1);
  return absl::OkStatus();
}

std::string_view UnlimitedTypeName(const Column& column) {
  const auto* known = std::ranges::find(kKnownTypes, column.oid, &KnownType::oid);
  return known == kKnownTypes.end() ? std::string_view() : known->name;
}

std::string TypeHolding(const Column& column) {
  if (column.oid != 0) {
    return column.oid < kFirstLocalOid && IsPortable(column.type) ? column.type : "text";
  }
  // MariaDB's boolean is a small integer.
  if (column.kind == Kind::kInteger || (column.kind == Kind::kBoolean && column.bits == 8)) {
    const int bits = column.bits + (column.is_unsigned ? 1 : 0);
    return bits > 64 ? "numeric(20,0)" : bits > 32 ? "bigint" : "integer";
  }
  if (column.kind == Kind::kDecimal && column.precision > 0 && column.precision <= 1000) {
    return fmt::format("numeric({},{})", column.precision, column.scale);
  }
  if (column.kind == Kind::kFloat) return "double precision";
  if (column.form == Form::kDuration) return "interval";
  const auto* known = std::ranges::find(kKnownTypes, column.kind, &KnownType::kind);
  return std::string(known == kKnownTypes.end() ? "text" : known->name);
}

}  // namespace windlass::database::postgres
