// Tells whether a staging table still has the rows that it had.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "database/connection.h"

namespace windlass::engine {

// Hashes of the values in a few rows of each table. It is empty if they have none, or are missing.
absl::StatusOr<std::string> DigestOfRows(database::Connection& warehouse,
                                         const std::vector<std::string>& tables);

enum class Remains : std::uint8_t {
  kNoRows,
  kOtherRows,
  kOldRows,  // a row of the digest is there, with at most one of its values changed
};
absl::StatusOr<Remains> FindRemains(database::Connection& warehouse,
                                    const std::vector<std::string>& tables,
                                    const std::string& digest);

}  // namespace windlass::engine
