// Holds rows aside until the warehouse's connection is free to write them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "database/fitter.h"
#include "database/tables.h"
#include "loaders/loader.h"
#include "sources/tape.h"

namespace windlass::loaders {

// Rows go in by Add, and once all are in, they come out by Next. Unless they are few, they wait in
// a nameless file in the state folder.
class RowSpool final : public database::RowReader {
 public:
  RowSpool(const Attempt& attempt, std::vector<database::Column> columns)
      : columns_(std::move(columns)), file_(attempt.plan.state) {}

  const std::vector<database::Column>& columns() const override { return columns_; }
  void SetKind(size_t place, database::Kind kind) { columns_[place].kind = kind; }

  absl::Status Add(std::span<const database::Value> row);
  absl::StatusOr<bool> Next(std::span<database::Value> row) override;

 private:
  std::vector<database::Column> columns_;
  sources::TapeFile file_;
  sources::Tape rows_{file_};
  sources::Tape::Cursor cursor_{rows_};
  std::string packed_;
};

// Reads all of `reader`, and returns a reader of the same rows. With `surveyed`, which is where the
// rows come from, each column gets a kind that holds all its values.
absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(
    Attempt& attempt, database::RowReader& reader, const database::Store* surveyed = nullptr);

}  // namespace windlass::loaders
