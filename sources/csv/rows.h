// The rows of one CSV file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/csv/layout.h"
#include "sources/csv/options.h"
#include "sources/csv/parser.h"
#include "sources/field.h"
#include "sources/format.h"
#include "sources/lines.h"

namespace windlass::sources {

class CsvRows final : public FileRows {
 public:
  // All three outlive it. `table` may be null.
  CsvRows(File& file, const CsvOptions& csv, const database::Table* table)
      : file_(file), lines_(file, csv.encoding, csv.skip_footer), csv_(csv), table_(table) {}

  // Finds the header and the separator. False for a file that has no header yet.
  absl::StatusOr<bool> ReadHeader();

  // The header's named columns, as text.
  const std::vector<database::Column>& columns() const override { return columns_; }

  // Skips rows that hold no value. Numbers and dates are respelt for the table's columns.
  absl::StatusOr<bool> Next(std::span<database::Value> row) override;

  // In place of Next, as Format::Survey.
  absl::Status Survey(ColumnSurvey& survey);

  std::int64_t line() const override { return line_; }
  std::string_view text() const override;
  std::vector<std::string> warnings() const override;

 private:
  absl::Status ReadHead();
  absl::StatusOr<Line> NextLine();
  absl::StatusOr<CsvParser::Outcome> ReadOpenRow(bool& utf8);
  absl::StatusOr<bool> NextRecord();
  absl::StatusOr<std::span<database::Value>> NextFields();
  absl::StatusOr<std::span<database::Value>> Named(std::span<database::Value> fields);
  bool Empty(std::span<const database::Value> fields) const;
  absl::StatusOr<bool> RepeatsHeader(std::span<const database::Value> fields);
  std::string ColumnAt(size_t place) const;
  absl::Status Bad(const std::string& cause, std::string_view next) const;
  absl::Status BadQuote();
  absl::Status WrongWidth(size_t width) const;

  File& file_;
  Lines lines_;
  const CsvOptions& csv_;
  const database::Table* table_;
  std::vector<HeldLine> head_;  // read in the search for the header
  size_t next_in_head_ = 0;
  CsvLayout layout_;
  std::optional<CsvParser> parser_;
  std::vector<database::Column> columns_;
  std::vector<Field> readers_;  // one for each of `columns_`
  size_t named_width_ = 0;      // up to the last field with a name
  size_t header_bytes_ = 0;     // of its names
  bool all_text_ = true;

  std::string_view row_;
  std::string joined_;  // a row of several lines
  std::int64_t lines_taken_ = 0;
  std::int64_t line_ = 0;
  std::int64_t repeated_header_ = 0;   // the first such line
  std::int64_t empty_rows_ = 0;        // skipped, and as wide as the header
  std::int64_t inner_empty_rows_ = 0;  // those of them that a row with values follows
  std::int64_t total_ = 0;             // the line of the last row, if that calls itself a total
};

}  // namespace windlass::sources
