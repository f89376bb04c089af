// Partition keys as numbers, so that the same arithmetic on ranges serves every type of column.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/scalar.h"
#include "sql/cube_sql.h"

namespace windlass::cubes {

// How a column holds its keys. A key is the integer itself or microseconds since 1970: by the wall
// clock for the forms without a zone, whose order is that of the wall clock. These are stored.
enum class KeyForm : std::uint8_t {
  kInteger,
  kInstant,    // a time with a zone
  kTimestamp,  // a date, or a time without a zone
  kSqlText,    // this and the rest: with loose types, by `time_format`
  kIsoText,
  kUnix,
  kUnixMs,
};

// An SQL literal that compares with such a column as `key` does. Not for kInstant or kTimestamp.
std::string KeyLiteral(KeyForm form, std::int64_t key);

// The same for any form. Empty for a key before or after all times that the database can spell.
std::string KeyLiteral(const sql::CubeSql& fragments, KeyForm form, std::int64_t key);

// The conditions `column >= bound` and `column < bound`. `bound` is SQL for `key`, and is empty if
// that has no literal.
std::string AtLeast(const std::string& column, const std::string& bound, std::int64_t key);
std::string Below(const std::string& column, const std::string& bound, std::int64_t key);

// SQL that gives `value` as text for ParseKey, which returns nothing for what is no key.
std::string KeyText(const sql::CubeSql& fragments, KeyForm form, const std::string& value);
std::optional<std::int64_t> ParseKey(KeyForm form, const std::string& text);

// From a plan's bound, and back to text for people. `zone` is the warehouse's.
std::int64_t KeyOf(KeyForm form, const Scalar& bound, const std::string& zone);
std::string ShowKey(KeyForm form, std::int64_t key, const std::string& zone);

// An SQL literal for people: without quotes, and a time in RFC 3339.
std::string ShowLiteral(const std::string& literal, const std::string& zone);

// [from, to). Either end of a gap between partitions may be open.
struct KeySpan {
  std::optional<std::int64_t> from;
  std::optional<std::int64_t> to;
};

// The partition for `key`, which lies in `gap`: `size` wide, a whole number of sizes away from its
// neighbour (or from 0), and cut short by the gap's ends and by the range of the integers.
KeySpan PartitionFor(std::int64_t key, const KeySpan& gap, std::int64_t size);

}  // namespace windlass::cubes
