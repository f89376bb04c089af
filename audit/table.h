// Rows of plain values, and their three spellings. Any text is safe in each of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/scalar.h"
#include "base/time.h"

namespace windlass::audit {

enum class Format { kTable, kJson, kCsv };

// A number that a double would round, such as "12345678901234567.89". JSON and CSV write it as a
// number if it is one, and else as text.
struct Decimal {
  std::string digits;
};

// A duration: rounded for people in a table, and in seconds in JSON and CSV.
struct Elapsed {
  Duration duration = 0;
};

// When something happened: to the second in a table, and exact in JSON and CSV.
struct Stamp {
  Time time = 0;
};

// std::monostate is NULL.
using Cell = std::variant<std::monostate, bool, std::int64_t, double, std::string, Instant, Decimal,
                          Elapsed, Stamp>;
using Row = std::vector<Cell>;

Cell ToCell(const Scalar& value);
// NULL for empty text, and for an absent time.
Cell TextOrNull(std::string_view text);
Cell TimeOrNull(std::optional<Time> time);
Cell StampOrNull(std::optional<Time> time);

struct Table {
  std::vector<std::string> columns;
  std::vector<Row> rows;  // each as long as `columns`
};

// Ends in a line break. A table shows control characters and invalid UTF-8 as escapes. JSON is an
// array of objects, and has U+FFFD for invalid UTF-8, as has CSV. CSV follows RFC 4180, and puts an
// apostrophe before text that a spreadsheet would run as a formula.
std::string Render(const Table& table, Format format);

// One value as a table shows it.
std::string ShownCell(const Cell& cell);

// For documents that nest: one value, and one row as an object on one line.
std::string JsonValue(const Cell& cell);
std::string JsonObject(const std::vector<std::string>& columns, const Row& row);

// `text` for a terminal: line breaks and tabs stay, and other control characters become escapes.
std::string Printable(std::string_view text);

}  // namespace windlass::audit
