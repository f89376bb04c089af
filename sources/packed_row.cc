#include "sources/packed_row.h"

#include <bit>
#include <cstdint>

namespace windlass::sources {
namespace {

using database::Value;

// A value is its tag, then eight bytes for a number, or a size of four bytes and the text.
constexpr char kOmittedTag = 0x7F;
// With this bit flipped, integers sort as their bytes do.
constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;

void PackNumber(std::string& row, std::uint64_t number, int bytes) {
  char digits[8];
  for (int i = bytes - 1; i >= 0; --i, number >>= 8) digits[i] = static_cast<char>(number);
  row.append(digits, bytes);
}

std::uint64_t NumberAfterTag(std::string_view value, int bytes) {
  std::uint64_t number = 0;
  for (int i = 1; i <= bytes; ++i) number = number << 8 | static_cast<unsigned char>(value[i]);
  return number;
}

// Removes the first value from `row`, and returns it.
std::string_view TakePacked(std::string_view& row) {
  const auto tag = static_cast<Value::Tag>(row[0]);
  size_t size = 1;
  if (tag == Value::Tag::kInteger || tag == Value::Tag::kFloat) size = 9;
  if (tag == Value::Tag::kText || tag == Value::Tag::kBytes) size = 5 + NumberAfterTag(row, 4);
  const std::string_view value = row.substr(0, size);
  row.remove_prefix(size);
  return value;
}

bool IsOmitted(std::string_view packed_value) { return packed_value[0] == kOmittedTag; }

}  // namespace

void PackValue(std::string& row, const Value& value) {
  row += static_cast<char>(value.tag);
  if (value.tag == Value::Tag::kInteger) {
    PackNumber(row, static_cast<std::uint64_t>(value.integer) ^ kSignBit, 8);
  } else if (value.tag == Value::Tag::kFloat) {
    PackNumber(row, std::bit_cast<std::uint64_t>(value.real), 8);
  } else if (!value.null()) {
    PackNumber(row, value.text.size(), 4);
    row += value.text;
  }
}

void PackOmitted(std::string& row) { row += kOmittedTag; }

std::string_view FirstValues(std::string_view row, size_t count) {
  std::string_view rest = row;
  for (size_t i = 0; i < count; ++i) TakePacked(rest);
  return row.substr(0, row.size() - rest.size());
}

void UnpackValues(std::string_view row, std::span<Value> values) {
  for (Value& value : values) {
    const std::string_view packed = TakePacked(row);
    value = {static_cast<Value::Tag>(packed[0])};
    if (value.tag == Value::Tag::kInteger) {
      value.integer = static_cast<std::int64_t>(NumberAfterTag(packed, 8) ^ kSignBit);
    } else if (value.tag == Value::Tag::kFloat) {
      value.real = std::bit_cast<double>(NumberAfterTag(packed, 8));
    } else if (!value.null()) {
      value.text = packed.substr(5);
    }
  }
}

void FillOmitted(std::string& filled, std::string_view row, std::string_view older) {
  while (!row.empty()) {
    const std::string_view value = TakePacked(row);
    const std::string_view old = TakePacked(older);
    filled += IsOmitted(value) ? old : value;
  }
}

bool HasOmitted(std::string_view row) {
  while (!row.empty()) {
    if (IsOmitted(TakePacked(row))) return true;
  }
  return false;
}

}  // namespace windlass::sources
