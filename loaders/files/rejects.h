// A step's `bad_rows`: the table for rows that do not fit.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "loaders/rows/spool.h"

namespace windlass::loaders {

// Those of one attempt. Both arguments outlive it.
class Rejects {
 public:
  Rejects(Attempt& attempt, const plan::Destination& into) : attempt_(attempt), into_(into) {}

  bool wanted() const { return !into_.bad_rows.empty(); }
  // Whether one more row would be too many.
  bool full() const { return written_ + held_ >= into_.max_bad_rows; }

  // Holds a row aside, without using the warehouse. Not if full().
  absl::Status Add(const std::string& file, std::int64_t line, std::string_view text,
                   std::string_view cause);
  // Drops the rows that are held.
  void Discard();
  // Writes them, and makes the table if it is missing.
  absl::Status Write();

  std::int64_t written() const { return written_; }

 private:
  Attempt& attempt_;
  const plan::Destination& into_;
  std::unique_ptr<RowSpool> spool_;
  std::int64_t held_ = 0;
  std::int64_t written_ = 0;
  bool made_ = false;
};

// Deletes the file's rows from the table of `bad_rows`, if there is one.
absl::Status DeleteRejects(database::Connection& warehouse, const plan::Destination& into,
                           const std::string& file);

}  // namespace windlass::loaders
