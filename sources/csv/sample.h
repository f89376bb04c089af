// The first rows of a CSV file, as one way of splitting them would have them.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sources/csv/parser.h"
#include "sources/lines.h"

namespace windlass::sources {

// What a row that has a value looks like.
struct RowShape {
  size_t line = 0;         // its first, from 0
  size_t end = 0;          // the line after it
  bool after_gap = false;  // the line before it has no value

  size_t width = 0;     // its fields; 0 if it cannot be split
  size_t used = 0;      // the same, without empty ones at the end
  size_t filled = 0;    // those with a value
  size_t numbers = 0;   // those that look like a number or a date
  bool spaced = false;  // it has a space after each delimiter
  bool too_wide = false;
  size_t matches = 0;  // the columns of a table that it names, for the caller to count
};

// Gets a row's shape, to which it may add, and its fields.
using RowVisitor = std::function<void(RowShape& shape, std::span<const database::Value> fields)>;

// The rows of `head`, from line `from` on.
std::vector<RowShape> SampleRows(std::span<const HeldLine> head, size_t from, CsvSyntax syntax,
                                 const RowVisitor& visit = {});

// The width above 1 that most rows have, or 0. The wider wins a tie.
size_t UsualWidth(std::span<const RowShape> rows);

// Whether it has digits, and no letters but those of an ISO time.
bool LooksLikeNumber(std::string_view text);

}  // namespace windlass::sources
