#include "sources/csv/parser.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/status.h"
#include "sources/limits.h"

namespace windlass::sources {

std::string_view TrimField(std::string_view text) {
  return ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
}

bool CsvParser::MayClose(std::string_view line) const {
  return std::ranges::count(line, syntax_.quote) % 2 == 1;
}

// Moves `at` from the opening quote to the end of the field.
CsvParser::Outcome CsvParser::TakeQuoted(std::string_view row, size_t& at) {
  const size_t copied = bytes_.size();
  std::string_view text;
  for (bool doubled = true; doubled;) {
    const size_t close = row.find(syntax_.quote, ++at);
    if (close == std::string_view::npos) return Outcome::kOpenQuote;
    doubled = close + 1 < row.size() && row[close + 1] == syntax_.quote;
    text = row.substr(at, close - at + (doubled ? 1 : 0));
    at = close + 1;
    if (!doubled && bytes_.size() == copied) break;
    // Only the first call for a row can move the bytes.
    if (bytes_.capacity() < row.size()) bytes_.reserve(row.size());
    text = std::string_view(bytes_.append(text)).substr(copied);
  }
  while (at < row.size() && row[at] == ' ' && syntax_.delimiter != ' ') ++at;
  fault_at_ = at;
  if (at < row.size() && row[at] != syntax_.delimiter) return Outcome::kBadQuote;
  fields_.push_back(database::Value::Text(text));
  return Outcome::kRow;
}

CsvParser::Outcome CsvParser::Split(std::string_view row) {
  while (row.ends_with('\n') || row.ends_with('\r')) row.remove_suffix(1);
  fields_.clear();
  bytes_.clear();
  const char delimiter = syntax_.delimiter;
  size_t quote = row.find(syntax_.quote);
  for (size_t start = 0; fields_.size() < kMostColumns;) {
    const size_t limit = std::min(quote, row.size());
    size_t stop = start;
    while (stop < limit && row[stop] != delimiter) ++stop;
    if (stop != quote) {
      database::Value& field = fields_.emplace_back();
      field.text = {row.data() + start, stop - start};
      if (stop > start) field.tag = database::Value::Tag::kText;
    } else {
      fault_at_ = stop;
      if (row.find_first_not_of(' ', start) < stop) return Outcome::kBadQuote;
      if (const Outcome outcome = TakeQuoted(row, stop); outcome != Outcome::kRow) return outcome;
      quote = row.find(syntax_.quote, stop);
    }
    if (stop == row.size()) return Outcome::kRow;
    start = stop + 1;
    if (syntax_.spaced && start < row.size() && row[start] == ' ') ++start;
  }
  return Outcome::kTooWide;
}

}  // namespace windlass::sources
