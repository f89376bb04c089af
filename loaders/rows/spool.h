// Holds rows aside until the warehouse's connection is free to write them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "database/fitter.h"
#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders {

// Rows go in by Add, and after Rewind they come out again.
class RowSpool : public database::RowReader {
 public:
  virtual absl::Status Add(std::span<const database::Value> row) = 0;
  virtual absl::Status Rewind() = 0;
};

std::unique_ptr<RowSpool> MakeRowSpool(const Attempt& attempt,
                                       std::vector<database::Column> columns);

// Reads all of `reader`, and returns a reader of the same rows. Past a megabyte they wait in a
// nameless file in the state folder. With `surveyed`, which is where the rows come from, each
// column gets a kind that holds all its values.
absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(
    Attempt& attempt, database::RowReader& reader, const database::Store* surveyed = nullptr);

}  // namespace windlass::loaders
