// Cuts lines into rows of fields, with libcsv.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "database/column.h"

struct csv_parser;

namespace windlass::sources {

class CsvParser {
 public:
  enum class Outcome : std::uint8_t {
    kRow,
    kOpenQuote,  // the row goes on in the next line
    kBadQuote,   // a quote inside a bare field, or text after a closing one; the parser is spent
  };

  explicit CsvParser(char delimiter);
  ~CsvParser();
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;

  // Takes one line, with its end if it has one.
  Outcome Feed(std::string_view line);

  // The row's fields, or those before the open or bad quote. An empty one is NULL unless it is
  // quoted. They hold as long as the line does, and until the next Feed.
  std::span<database::Value> fields() { return fields_; }

  // The bytes of the row so far.
  size_t row_size() const { return row_size_; }

 private:
  void SplitBare(std::string_view line);

  char delimiter_;
  std::unique_ptr<csv_parser> parser_;
  std::vector<database::Value> fields_;
  std::string bytes_;         // of the fields that libcsv gave
  std::vector<size_t> ends_;  // of each in `bytes_`
  size_t row_size_ = 0;
  bool in_row_ = false;
};

}  // namespace windlass::sources
