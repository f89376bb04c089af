// Columns and values, in terms that every database shares.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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

// How a type could change a value without an error, where its kind does not tell.
enum class Form : std::uint8_t {
  kPlain,    // it cannot: the database keeps what it is given, or refuses it
  kUnknown,  // not known, so the writer reads each value back

  // PostgreSQL. All are of Kind::kOther.
  kInterval,   // cut to the fields and the digits of its `modifier`
  kMoney,      // rounded to `scale`, and spelt with `mark` as its decimal mark
  kZonedTime,  // a time of day with an offset
  kBitString,  // spelt as zeros and ones
  kArray,      // of `parts[0]`, with `mark` between them
  kRange,      // between two of `parts[0]`
  kRanges,     // several of the range `parts[0]`
  kRecord,     // one of each of `parts`

  // MariaDB and MySQL.
  kBitField,  // kBytes: a number of `bits` bits, highest byte first
  kPadded,    // kBytes: filled up to `length` with zeros
  kDuration,  // kTime: may be negative, or over 24 hours
  kYear,      // kInteger: takes 24 for 2024
  kEnum,      // kOther: the name of one of `parts`; a number would pick one by its place
  kSet,       // kOther: the names of any of `parts`
  kDoubles,   // kJson: keeps numbers as doubles or as integers of 64 bits

  // DuckDB, which also has kInterval, kZonedTime, kBitString and kEnum. Nested values are JSON.
  kWhole,   // kDecimal: an integer of `bits` bits, or with 0 of any size
  kClock,   // kTime, kTimestamp: of a narrow range, and with a `scale` of up to 9
  kList,    // kJson: of `parts[0]`; exactly `modifier` of them, unless that is -1
  kMap,     // kJson: from `parts[0]` to `parts[1]`
  kStruct,  // kJson: each of `parts`, by name
  kUnion,   // kJson: one of `parts`, by name
};

// What SQLite turns a column's values into, where they look the part.
enum class Affinity : std::uint8_t { kNone, kText, kNumeric, kReal };

// PostgreSQL's types below this OID are the same in every database.
constexpr std::uint32_t kFirstLocalOid = 10000;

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
  std::int64_t length = -1;  // kText: characters; kBytes and kOther: bytes

  // PostgreSQL: the type's OID and modifier, beneath any domain.
  std::uint32_t oid = 0;
  std::int32_t modifier = -1;

  Form form = Form::kPlain;
  std::vector<Column> parts;
  char mark = ',';
  Affinity affinity = Affinity::kNone;
  std::uint8_t duckdb_type = 0;  // the number of its type, if it is DuckDB's

  // Of a query's column: it is computed, so its type says little of how large its values are.
  bool expression = false;

  // Of a table's column. The collations are SQL, and are empty where they need no mention.
  std::string collation;
  std::string key_collation;  // that of the unique keys on it
  bool in_key = false;        // rows are matched by it, so different values must stay different
  bool identity = false;      // a row that exists cannot be given another value
  std::string attributes;     // what a change of its type must repeat, such as "NOT NULL"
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
