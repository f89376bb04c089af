// The header and the rows of one CSV file.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/csv/field.h"
#include "sources/csv/options.h"
#include "sources/csv/parser.h"
#include "sources/format.h"
#include "sources/lines.h"

namespace windlass::sources {

class CsvRows final : public FileRows {
 public:
  // The header must be among this many first lines.
  static constexpr size_t kHeaderLines = 100;

  // All three outlive it. Without a table, the header is the first line that is not empty.
  CsvRows(File& file, const CsvOptions& csv, const database::Table* table)
      : file_(file), lines_(file, csv.encoding), csv_(csv), table_(table) {}

  // Finds the header and the separator. False for a file with nothing but empty lines.
  absl::StatusOr<bool> ReadHeader();

  // The header's named columns, as text.
  const std::vector<database::Column>& columns() const override { return columns_; }

  // Skips rows that hold no value. Numbers and dates are respelt for the table's columns.
  absl::StatusOr<bool> Next(std::span<database::Value> row) override;

  std::int64_t line() const override { return line_; }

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
  absl::StatusOr<std::span<database::Value>> NextFields();
  bool Empty(std::span<const database::Value> fields) const;
  std::string ColumnAt(size_t place) const;
  absl::Status WrongWidth(size_t width) const;

  File& file_;
  Lines lines_;
  const CsvOptions& csv_;
  const database::Table* table_;
  std::deque<std::string> ahead_;  // read in the search for the header
  std::string current_;
  std::vector<std::string> names_;  // of all fields; some may be empty
  std::vector<database::Column> columns_;
  std::vector<CsvField> readers_;  // one for each of `columns_`
  std::unique_ptr<CsvParser> parser_;
  char delimiter_ = ',';
  bool all_text_ = true;
  std::int64_t lines_taken_ = 0;
  std::int64_t line_ = 0;
};

}  // namespace windlass::sources
