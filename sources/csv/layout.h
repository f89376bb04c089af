// Finds from a CSV file's first lines where its header is, and how its rows are written.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/csv/options.h"
#include "sources/csv/parser.h"
#include "sources/lines.h"

namespace windlass::sources {

// The header must be among this many lines, after those of `skip_header`.
inline constexpr size_t kHeaderLines = 100;

struct CsvLayout {
  CsvSyntax syntax;
  std::vector<std::string> names;  // of all fields; some may be empty
  size_t header_line = 0;          // from 0, among the lines given
  size_t first_row = 0;            // likewise
  size_t padded_width = 0;     // if the rows end in more empty fields than the header: their width
  bool doubts_points = false;  // 1.200 could be 1200
  std::vector<std::string> warnings;
};

// `head` follows the first `skipped` lines of `file`. `table` may be null. Returns nothing if no
// line has a value, and the header is yet to come. What could be read in two ways is refused.
absl::StatusOr<std::optional<CsvLayout>> FindLayout(const File& file,
                                                    std::span<const HeldLine> head, size_t skipped,
                                                    const CsvOptions& csv,
                                                    const database::Table* table);

}  // namespace windlass::sources
