#include "database/duckdb/vector.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <iterator>

#include "database/duckdb/json.h"
#include "database/duckdb/spelling.h"
#include "database/duckdb/types.h"
#include "database/value_text.h"

namespace windlass::database::duckdb {
namespace {

// Up to 12 bytes follow the size; more lie elsewhere.
struct StringCell {
  std::uint32_t size;
  std::array<char, 4> first;
  const char* elsewhere;
};

struct WideCell {
  std::uint64_t low;
  std::uint64_t high;

  __uint128_t bits() const { return static_cast<__uint128_t>(high) << 64 | low; }
};

void AppendScaled(std::string& text, __int128_t number, size_t scale) {
  if (number < 0) text += '-';
  const auto magnitude = static_cast<__uint128_t>(number);
  const size_t start = text.size();
  fmt::format_to(std::back_inserter(text), "{}", number < 0 ? 0 - magnitude : magnitude);
  if (scale == 0) return;
  const size_t digits = text.size() - start;
  if (digits <= scale) text.insert(start, scale + 1 - digits, '0');
  text.insert(text.size() - scale, 1, '.');
}

// Three bytes hold the sign and the size, and the rest the digits in base 256. In a negative
// number, every bit is flipped.
void AppendBigNum(std::string& text, std::string_view bytes) {
  constexpr std::uint32_t kBase = 1000000000;
  const bool negative = (bytes[0] & 0x80) == 0;
  std::vector<std::uint32_t> limbs = {0};
  for (const char byte : bytes.substr(3)) {
    std::uint64_t carry = static_cast<unsigned char>(negative ? ~byte : byte);
    for (std::uint32_t& limb : limbs) {
      carry += std::uint64_t{limb} * 256;
      limb = static_cast<std::uint32_t>(carry % kBase);
      carry /= kBase;
    }
    if (carry > 0) limbs.push_back(static_cast<std::uint32_t>(carry));
  }
  text += fmt::format("{}{}{:09}", negative && limbs.back() != 0 ? "-" : "", limbs.back(),
                      fmt::join(limbs.rbegin() + 1, limbs.rend(), ""));
}

// The first byte says how many of the next bits are padding.
void AppendBits(std::string& text, std::string_view bytes) {
  for (size_t bit = 8 + static_cast<size_t>(bytes[0]); bit < bytes.size() * 8; ++bit) {
    text += (bytes[bit / 8] >> (7 - bit % 8) & 1) != 0 ? '1' : '0';
  }
}

// The double that prints as the float does: 0.1, not 0.10000000149011612.
double Widened(float real) {
  if (!std::isfinite(real)) return real;
  std::array<char, 32> text;
  return *ParseFloat({text.data(), std::to_chars(text.begin(), text.end(), real).ptr});
}

}  // namespace

Vector::Vector(const Column& column, VectorHandle handle)
    : column_(&column),
      data_(Api().vector_get_data(handle)),
      validity_(Api().vector_get_validity(handle)) {
  const TypeId id = IdOf(column);
  if (id == TypeId::kList || id == TypeId::kArray) {
    parts_.emplace_back(column.parts[0], id == TypeId::kList
                                             ? Api().list_vector_get_child(handle)
                                             : Api().array_vector_get_child(handle));
  } else if (id == TypeId::kMap || id == TypeId::kStruct || id == TypeId::kUnion) {
    VectorHandle fields = id == TypeId::kMap ? Api().list_vector_get_child(handle) : handle;
    size_t next = 0;
    if (id == TypeId::kUnion) {
      tags_ = static_cast<const std::uint8_t*>(
          Api().vector_get_data(Api().struct_vector_get_child(fields, next++)));
    }
    for (const Column& part : column.parts) {
      parts_.emplace_back(part, Api().struct_vector_get_child(fields, next++));
    }
  }
}

std::string_view Vector::Bytes(size_t row) const {
  const auto& cell = Cell<StringCell>(row);
  return {cell.size <= 12 ? reinterpret_cast<const char*>(&cell) + 4 : cell.elsewhere, cell.size};
}

Value Vector::At(size_t row, std::string& buffer) const {
  if (IsNull(row) || IdOf(*column_) == TypeId::kNull) return {};
  if (IdOf(*column_) == TypeId::kVarchar) return Value::Text(Bytes(row));
  if (column_->kind == Kind::kBytes) return Value::Bytes(Bytes(row));
  buffer.clear();
  if (column_->kind <= Kind::kFloat) return Number(row, buffer);
  column_->kind == Kind::kJson ? AppendNested(row, buffer) : AppendText(row, buffer);
  return Value::Text(buffer);
}

Value Vector::Number(size_t row, std::string& buffer) const {
  const int precision = column_->precision;
  switch (IdOf(*column_)) {
    case TypeId::kTinyInt:
      return Value::Integer(Cell<std::int8_t>(row));
    case TypeId::kSmallInt:
      return Value::Integer(Cell<std::int16_t>(row));
    case TypeId::kInteger:
      return Value::Integer(Cell<std::int32_t>(row));
    case TypeId::kBigInt:
      return Value::Integer(Cell<std::int64_t>(row));
    case TypeId::kBoolean:
    case TypeId::kUTinyInt:
      return Value::Integer(Cell<std::uint8_t>(row));
    case TypeId::kUSmallInt:
      return Value::Integer(Cell<std::uint16_t>(row));
    case TypeId::kUInteger:
      return Value::Integer(Cell<std::uint32_t>(row));
    case TypeId::kFloat:
      return Value::Float(Widened(Cell<float>(row)));
    case TypeId::kDouble:
      return Value::Float(Cell<double>(row));
    case TypeId::kDecimal:
      AppendScaled(buffer,
                   precision <= 4    ? Cell<std::int16_t>(row)
                   : precision <= 9  ? Cell<std::int32_t>(row)
                   : precision <= 18 ? Cell<std::int64_t>(row)
                                     : static_cast<__int128_t>(Cell<WideCell>(row).bits()),
                   column_->scale);
      return Value::Text(buffer);
    case TypeId::kUBigInt:
      AppendScaled(buffer, Cell<std::uint64_t>(row), 0);
      break;
    case TypeId::kHugeInt:
      AppendScaled(buffer, static_cast<__int128_t>(Cell<WideCell>(row).bits()), 0);
      break;
    case TypeId::kUHugeInt:
      buffer = fmt::format("{}", Cell<WideCell>(row).bits());
      break;
    default:
      AppendBigNum(buffer, Bytes(row));
  }
  const std::optional<std::int64_t> small = ParseInteger(buffer);
  return small ? Value::Integer(*small) : Value::Text(buffer);
}

void Vector::AppendText(size_t row, std::string& text) const {
  switch (IdOf(*column_)) {
    case TypeId::kDate:
      return AppendDay(text, Cell<std::int32_t>(row));
    case TypeId::kTime:
    case TypeId::kTimeNs:
      return AppendClock(text, Cell<std::uint64_t>(row), column_->scale);
    case TypeId::kTimeTz:
      return AppendZonedClock(text, Cell<std::uint64_t>(row));
    case TypeId::kInterval:
      return AppendSpan(text, Cell<Span>(row));
    case TypeId::kBit:
      return AppendBits(text, Bytes(row));
    case TypeId::kEnum: {
      const size_t count = column_->parts.size();
      text += column_
                  ->parts[count <= UINT8_MAX    ? Cell<std::uint8_t>(row)
                          : count <= UINT16_MAX ? Cell<std::uint16_t>(row)
                                                : Cell<std::uint32_t>(row)]
                  .name;
      return;
    }
    case TypeId::kUuid: {
      // Its first bit is flipped, so that it sorts as its text does.
      const auto& cell = Cell<WideCell>(row);
      const std::uint64_t high = cell.high ^ (std::uint64_t{1} << 63);
      fmt::format_to(std::back_inserter(text), "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32,
                     high >> 16 & 0xFFFF, high & 0xFFFF, cell.low >> 48, cell.low << 16 >> 16);
      return;
    }
    default:
      return AppendTimestamp(text, Cell<std::int64_t>(row), column_->scale,
                             column_->kind == Kind::kInstant);
  }
}

void Vector::AppendNested(size_t row, std::string& json) const {
  const Form form = column_->form;
  json += form == Form::kList ? '[' : '{';
  if (form == Form::kList || form == Form::kMap) {
    const auto fixed = static_cast<std::uint64_t>(column_->modifier);
    const ListCell list =
        column_->modifier < 0 ? Cell<ListCell>(row) : ListCell{row * fixed, fixed};
    for (size_t i = list.first; i < list.first + list.size; ++i) {
      if (i > list.first) json += ',';
      parts_[0].AppendJson(i, json, form == Form::kMap);
      if (form == Form::kMap) parts_[1].AppendJson(i, json += ':');
    }
  } else {
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (form == Form::kUnion && i != tags_[row]) continue;
      if (form == Form::kStruct && i > 0) json += ',';
      AppendJsonString(json, column_->parts[i].name);
      parts_[i].AppendJson(row, json += ':');
    }
  }
  json += form == Form::kList ? ']' : '}';
}

void Vector::AppendJson(size_t row, std::string& json, bool as_key) const {
  std::string buffer;
  AppendAsJson(json, *column_, At(row, buffer), as_key);
}

}  // namespace windlass::database::duckdb
