// Loads the rows of one CSV file into a step's table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "loaders/csv_file.h"
#include "loaders/loader.h"

namespace windlass::loaders {

struct CsvCounts {
  std::int64_t read = 0;
  std::int64_t written = 0;
};

// Reads `file`, which was opened from `path`, to its end. With `replace`, it first empties the
// table. Returns nothing, and changes nothing, for a file without even a header.
absl::StatusOr<std::optional<CsvCounts>> LoadCsvFile(Attempt& attempt, const plan::Csv& csv,
                                                     const std::string& path, CsvFile& file,
                                                     bool replace);

// For `check`: matches the file's header to the table.
absl::Status CheckCsvFile(Attempt& attempt, const plan::Csv& csv, CsvFile& file,
                          std::vector<std::string>& warnings);

}  // namespace windlass::loaders
