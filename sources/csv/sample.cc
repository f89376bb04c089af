#include "sources/csv/sample.h"

#include <algorithm>
#include <map>

#include "base/take.h"

namespace windlass::sources {
namespace {

void MeasureRow(std::span<const database::Value> fields, RowShape& shape) {
  shape.width = fields.size();
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string_view text = TrimField(fields[i].text);
    if (text.empty()) continue;
    shape.used = i + 1;
    ++shape.filled;
    if (LooksLikeNumber(text)) ++shape.numbers;
  }
}

bool IsSpaced(std::string_view row, const CsvSyntax& syntax) {
  row = TrimField(row);
  bool quoted = false;
  bool spaced = false;
  for (size_t i = 0; i + 1 < row.size(); ++i) {
    quoted = quoted != (row[i] == syntax.quote);
    if (quoted || row[i] != syntax.delimiter) continue;
    if (row[i + 1] != ' ' && row[i + 1] != syntax.delimiter) return false;
    spaced = spaced || row[i + 1] == ' ';
  }
  return spaced;
}

}  // namespace

bool LooksLikeNumber(std::string_view text) {
  return std::ranges::any_of(text, IsDecimalDigit) &&
         text.find_first_not_of("0123456789+-.,:/' %$") ==
             (text.size() > 10 && text[10] == 'T' ? 10 : std::string_view::npos);
}

std::vector<RowShape> SampleRows(std::span<const HeldLine> head, size_t from, CsvSyntax syntax,
                                 const RowVisitor& visit) {
  using Outcome = CsvParser::Outcome;
  std::vector<RowShape> rows;
  CsvParser parser(syntax);
  std::string joined;
  for (size_t line = from; line < head.size();) {
    RowShape shape{.line = line, .end = line + 1};
    shape.after_gap = !rows.empty() && rows.back().end < line;
    std::string_view text = head[line].text;
    Outcome outcome = parser.Split(text);
    if (outcome == Outcome::kOpenQuote) joined = text;
    while (outcome == Outcome::kOpenQuote && shape.end < head.size()) {
      const std::string& more = head[shape.end++].text;
      text = joined += more;
      if (parser.MayClose(more)) outcome = parser.Split(text);
    }
    if (outcome == Outcome::kRow) {
      MeasureRow(parser.fields(), shape);
      shape.spaced = IsSpaced(text, syntax);
      // Under another delimiter, an empty row of a spreadsheet is one field.
      if (text.find_first_not_of(",;| \t\r\n") == std::string_view::npos) shape.filled = 0;
      if (visit && shape.filled > 0) visit(shape, parser.fields());
    } else {
      shape.end = line + 1;
      shape.filled = 1;
      shape.too_wide = outcome == Outcome::kTooWide;
    }
    if (shape.filled > 0) rows.push_back(shape);
    line = shape.end;
  }
  return rows;
}

size_t UsualWidth(std::span<const RowShape> rows) {
  std::map<size_t, size_t> counts;
  for (const RowShape& row : rows) {
    if (row.width > 1) ++counts[row.width];
  }
  size_t usual = 0;
  size_t most = 0;
  for (const auto& [width, count] : counts) {
    if (count < most) continue;
    usual = width;
    most = count;
  }
  return usual;
}

}  // namespace windlass::sources
