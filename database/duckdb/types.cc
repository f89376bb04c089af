#include "database/duckdb/types.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "sql/names.h"

namespace windlass::database::duckdb {
namespace {

constexpr int kMostDigits = 38;

struct PlainType {
  TypeId id;
  std::string_view name;
  Kind kind;
  int bits = 64;
  int scale = -1;
  Form form = Form::kPlain;
};

// A name that begins with U, but for UUID, is that of a type without a sign.
constexpr auto kPlainTypes = std::to_array<PlainType>({
    {TypeId::kBoolean, "BOOLEAN", Kind::kBoolean},
    {TypeId::kBigInt, "BIGINT", Kind::kInteger},
    {TypeId::kInteger, "INTEGER", Kind::kInteger, 32},
    {TypeId::kSmallInt, "SMALLINT", Kind::kInteger, 16},
    {TypeId::kTinyInt, "TINYINT", Kind::kInteger, 8},
    {TypeId::kUBigInt, "UBIGINT", Kind::kInteger},
    {TypeId::kUInteger, "UINTEGER", Kind::kInteger, 32},
    {TypeId::kUSmallInt, "USMALLINT", Kind::kInteger, 16},
    {TypeId::kUTinyInt, "UTINYINT", Kind::kInteger, 8},
    {TypeId::kNull, "INTEGER", Kind::kInteger, 32},
    {TypeId::kHugeInt, "HUGEINT", Kind::kDecimal, 128, 0, Form::kWhole},
    {TypeId::kUHugeInt, "UHUGEINT", Kind::kDecimal, 128, 0, Form::kWhole},
    {TypeId::kBigNum, "BIGNUM", Kind::kDecimal, 0, 0, Form::kWhole},
    {TypeId::kDouble, "DOUBLE", Kind::kFloat},
    {TypeId::kFloat, "FLOAT", Kind::kFloat, 32},
    {TypeId::kVarchar, "VARCHAR", Kind::kText},
    {TypeId::kBlob, "BLOB", Kind::kBytes},
    {TypeId::kGeometry, "GEOMETRY", Kind::kBytes},
    {TypeId::kDate, "DATE", Kind::kDate},
    {TypeId::kTime, "TIME", Kind::kTime, 64, 6, Form::kClock},
    {TypeId::kTimeNs, "TIME_NS", Kind::kTime, 64, 9, Form::kClock},
    {TypeId::kTimestamp, "TIMESTAMP", Kind::kTimestamp, 64, 6},
    {TypeId::kTimestampS, "TIMESTAMP_S", Kind::kTimestamp, 64, 0},
    {TypeId::kTimestampMs, "TIMESTAMP_MS", Kind::kTimestamp, 64, 3},
    {TypeId::kTimestampNs, "TIMESTAMP_NS", Kind::kTimestamp, 64, 9, Form::kClock},
    {TypeId::kTimestampTz, "TIMESTAMP WITH TIME ZONE", Kind::kInstant, 64, 6},
    {TypeId::kUuid, "UUID", Kind::kUuid},
    {TypeId::kTimeTz, "TIME WITH TIME ZONE", Kind::kOther, 64, -1, Form::kZonedTime},
    {TypeId::kInterval, "INTERVAL", Kind::kOther, 64, -1, Form::kInterval},
    {TypeId::kBit, "BIT", Kind::kOther, 64, -1, Form::kBitString},
    {TypeId::kVariant, "VARIANT", Kind::kOther, 64, -1, Form::kUnknown},
});

Column PartOfType(TypeHandle type) { return ColumnOfType(OwnedType(type).get()); }

// A union is a struct whose first field says which of the others it has.
void ReadFields(TypeHandle type, bool is_union, Column& column) {
  std::vector<std::string> fields;
  for (size_t i = is_union ? 1 : 0; i < Api().struct_type_child_count(type); ++i) {
    Column& part = column.parts.emplace_back(PartOfType(Api().struct_type_child_type(type, i)));
    part.name = TakeString(Api().struct_type_child_name(type, i));
    // The fields of row(1, 2) have no names.
    if (part.name.empty()) part.name = fmt::format("v{}", i + 1);
    fields.push_back(sql::QuoteWith('"', part.name) + " " + part.type);
  }
  column.form = is_union ? Form::kUnion : Form::kStruct;
  column.type = fmt::format("{}({})", is_union ? "UNION" : "STRUCT", fmt::join(fields, ", "));
}

Column ColumnWithParameters(TypeHandle type, TypeId id) {
  const Library& api = Api();
  Column column{.kind = Kind::kJson};
  if (id == TypeId::kDecimal) {
    column.kind = Kind::kDecimal;
    column.precision = api.decimal_width(type);
    column.scale = api.decimal_scale(type);
    column.type = fmt::format("DECIMAL({},{})", column.precision, column.scale);
  } else if (id == TypeId::kEnum) {
    column.kind = Kind::kOther;
    column.form = Form::kEnum;
    std::vector<std::string> names;
    for (size_t i = 0; i < api.enum_dictionary_size(type); ++i) {
      column.parts.push_back({.name = TakeString(api.enum_dictionary_value(type, i))});
      names.push_back(sql::QuoteWith('\'', column.parts.back().name));
    }
    column.type = fmt::format("ENUM({})", fmt::join(names, ", "));
  } else if (id == TypeId::kList) {
    column.form = Form::kList;
    column.parts = {PartOfType(api.list_type_child_type(type))};
    column.type = column.parts[0].type + "[]";
  } else if (id == TypeId::kArray) {
    column.form = Form::kList;
    column.parts = {PartOfType(api.array_type_child_type(type))};
    column.modifier = static_cast<std::int32_t>(api.array_type_array_size(type));
    column.type = fmt::format("{}[{}]", column.parts[0].type, column.modifier);
  } else if (id == TypeId::kMap) {
    column.form = Form::kMap;
    column.parts = {PartOfType(api.map_type_key_type(type)),
                    PartOfType(api.map_type_value_type(type))};
    column.type = fmt::format("MAP({}, {})", column.parts[0].type, column.parts[1].type);
  } else if (id == TypeId::kStruct || id == TypeId::kUnion) {
    ReadFields(type, id == TypeId::kUnion, column);
  } else {
    column = {.type = "an unknown type", .kind = Kind::kOther, .form = Form::kUnknown};
  }
  return column;
}

std::string DecimalHolding(const Column& column) {
  // SQLite's are integers and doubles, which a KindSurvey has tried in this type.
  if (column.affinity == Affinity::kNumeric) return "DECIMAL(38,18)";
  const int scale = std::max(column.scale, 0);
  const int precision = std::max(column.precision - column.scale, 0) + scale;
  if (column.precision < 0 || precision > kMostDigits) return "VARCHAR";
  return fmt::format("DECIMAL({},{})", std::max(precision, 1), scale);
}

}  // namespace

Column ColumnOfType(TypeHandle type) {
  const TypeId id = Api().get_type_id(type);
  const auto* plain = std::ranges::find(kPlainTypes, id, &PlainType::id);
  Column column = plain == kPlainTypes.end()
                      ? ColumnWithParameters(type, id)
                      : Column{.type = std::string(plain->name),
                               .kind = plain->kind,
                               .bits = plain->bits,
                               .is_unsigned = plain->name[0] == 'U' && id != TypeId::kUuid,
                               .precision = plain->bits == 128 ? kMostDigits + 1 : -1,
                               .scale = plain->scale,
                               .form = plain->form};
  // Never 0, which stands for another database's type.
  column.duckdb_type = static_cast<std::uint8_t>(id == TypeId{} ? TypeId::kVariant : id);
  if (id == TypeId::kVarchar && TakeString(Api().logical_type_get_alias(type)) == "JSON") {
    column.type = "JSON";
    column.kind = Kind::kJson;
  }
  return column;
}

std::string TypeHolding(const Column& column) {
  if (column.duckdb_type != 0) return column.type;
  // MariaDB's boolean is a small integer.
  if (column.kind == Kind::kInteger || (column.kind == Kind::kBoolean && column.bits == 8)) {
    const int bits = column.bits + (column.is_unsigned ? 1 : 0);
    return bits > 64 ? "UBIGINT" : bits > 32 ? "BIGINT" : "INTEGER";
  }
  if (column.kind == Kind::kDecimal) return DecimalHolding(column);
  if (column.kind == Kind::kJson) return "JSON";
  if (column.form == Form::kDuration || column.form == Form::kInterval) return "INTERVAL";
  if (column.form == Form::kZonedTime && column.kind == Kind::kOther) return "TIME WITH TIME ZONE";
  const auto* plain = std::ranges::find(kPlainTypes, column.kind, &PlainType::kind);
  const bool text = plain == kPlainTypes.end() || column.kind == Kind::kOther;
  return text ? "VARCHAR" : std::string(plain->name);
}

}  // namespace windlass::database::duckdb
