// The header and the rows of one CSV file.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/tables.h"
#include "loaders/csv_file.h"
#include "loaders/csv_parser.h"
#include "plan/plan.h"

namespace windlass::loaders {

class CsvRows {
 public:
  // The header stands within so many lines of the top.
  static constexpr size_t kHeaderLines = 100;

  // All three outlive it. Without a table, the header is the first line that is not empty.
  CsvRows(CsvFile& file, const plan::Csv& csv, const database::Table* table)
      : file_(file), csv_(csv), table_(table) {}

  // Finds the header and the separator. False for a file with nothing but empty lines.
  absl::StatusOr<bool> ReadHeader();

  // The header's named columns, as text.
  const std::vector<database::Column>& columns() const { return columns_; }

  // The next row that holds a value, with a field for each of `columns`; nothing after the last.
  // It holds until the next call.
  absl::StatusOr<std::span<database::Value>> Next();

  // Where the last row, or else the header, begins.
  std::int64_t line() const { return line_; }

 private:
  struct Header {
    size_t line = 0;  // in `ahead_`
    char delimiter = ',';
    std::vector<std::string> names;
    size_t matches = 0;
  };

  std::optional<Header> AsHeader(size_t line, char delimiter) const;
  absl::Status Weigh(size_t line, std::optional<Header>& best) const;
  absl::StatusOr<std::string_view> NextLine();
  absl::StatusOr<bool> NextRecord();
  bool Empty(std::span<const database::Value> fields) const;
  std::string ColumnAt(size_t place) const;
  absl::Status WrongWidth(size_t width) const;

  CsvFile& file_;
  const plan::Csv& csv_;
  const database::Table* table_;
  std::deque<std::string> ahead_;  // read in the search for the header
  std::string current_;
  std::vector<std::string> names_;  // of all fields; some may be empty
  std::vector<database::Column> columns_;
  std::unique_ptr<CsvParser> parser_;
  char delimiter_ = ',';
  bool all_text_ = true;
  std::int64_t lines_taken_ = 0;
  std::int64_t line_ = 0;
};

}  // namespace windlass::loaders
