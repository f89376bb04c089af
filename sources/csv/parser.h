// Cuts the text of a row into fields.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/column.h"

namespace windlass::sources {

struct CsvSyntax {
  char delimiter = ',';
  char quote = '"';
  bool spaced = false;  // a space after a delimiter belongs to it
};

class CsvParser {
 public:
  enum class Outcome : std::uint8_t {
    kRow,
    kOpenQuote,  // the row goes on in the next line
    kBadQuote,   // a quote inside a bare field, or text after a closing one
    kTooWide,    // more than kMostColumns
  };

  explicit CsvParser(CsvSyntax syntax) : syntax_(syntax) {}

  // Takes one or more whole lines.
  Outcome Split(std::string_view row);

  // Whether `line` could end a row whose quote is open, so that Split is worth trying again.
  bool MayClose(std::string_view line) const;

  // The row's fields, or those before the open or bad quote. An empty one is NULL unless it is
  // quoted. They hold as long as the row does, and until the next Split.
  std::span<database::Value> fields() { return fields_; }

  // After kBadQuote: where in the row it is.
  size_t fault_at() const { return fault_at_; }

 private:
  Outcome TakeQuoted(std::string_view row, size_t& at);

  CsvSyntax syntax_;
  std::vector<database::Value> fields_;
  std::string bytes_;  // of the fields that had a doubled quote
  size_t fault_at_ = 0;
};

// Without the spaces around it.
std::string_view TrimField(std::string_view text);

}  // namespace windlass::sources
