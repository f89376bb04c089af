// Columns and values, in terms that every database shares.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace windlass::database {

enum class Kind : std::uint8_t {
  kAny,  // SQLite: an expression, or a column without a type
  kBoolean,
  kInteger,
  kDecimal,
  kFloat,
  kText,
  kBytes,
  kDate,
  kTime,       // of day
  kTimestamp,  // without a zone: in its database's `timezone`
  kInstant,    // with a zone
  kJson,
  kUuid,
  kOther,  // travels as the database's text
};

struct Column {
  std::string name;
  std::string type;  // as its database spells it: "numeric(5,2)"
  Kind kind = Kind::kAny;
  bool nullable = true;
  bool has_default = false;  // or numbers itself
  bool generated = false;    // computed, so it cannot be written

  // What the database enforces or rounds to; -1 is no limit.
  int bits = 64;             // kInteger, kFloat
  bool is_unsigned = false;  // kInteger
  int precision = -1;        // kDecimal: digits in all
  int scale = -1;            // kDecimal: digits after the point; times: digits of a second
  std::int64_t length = -1;  // kText: characters; kBytes: bytes

  // PostgreSQL: the type's OID and modifier, beneath any domain.
  std::uint32_t oid = 0;
  std::int32_t modifier = -1;
};

// One value of a row. Its column's kind says what it means: a boolean is the integer 0 or 1, and
// any kind may come as text. It does not own its bytes.
struct Value {
  enum class Tag : std::uint8_t { kNull, kInteger, kFloat, kText, kBytes };

  Tag tag = Tag::kNull;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;  // kText, kBytes

  static Value Integer(std::int64_t value) { return {Tag::kInteger, value, 0, {}}; }
  static Value Float(double value) { return {Tag::kFloat, 0, value, {}}; }
  static Value Text(std::string_view value) { return {Tag::kText, 0, 0, value}; }
  static Value Bytes(std::string_view value) { return {Tag::kBytes, 0, 0, value}; }

  bool null() const { return tag == Tag::kNull; }
};

}  // namespace windlass::database
