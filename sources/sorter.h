// Sorts any number of records by their bytes, in bounded memory.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/watch.h"
#include "sources/tape.h"

namespace windlass::sources {

class Sorter {
 public:
  // The file outlives the sorter. It sorts `memory` bytes at a time.
  explicit Sorter(TapeFile& file, size_t memory = size_t{8} << 20)
      : file_(&file), memory_(memory) {}

  absl::Status Add(std::string_view record);
  std::int64_t size() const { return size_; }

  // Ends the adding. Then Next gives the records in order, and returns false after the last. A
  // record is valid until the next call.
  absl::Status Sort();
  absl::StatusOr<bool> Next(std::string_view& record);

 private:
  struct Head {
    std::string_view record;
    Tape::Cursor* cursor;
    bool operator<(const Head& other) const { return record > other.record; }
  };

  absl::Status EndRun();
  absl::Status StartMerging(size_t first_run);

  TapeFile* file_;
  size_t memory_;
  std::int64_t size_ = 0;
  std::string bytes_;         // of the records that are in no run yet
  std::vector<size_t> ends_;  // of each of them
  std::deque<Tape> runs_;     // each is sorted
  std::vector<int> levels_;   // how often the records of each run have been merged

  std::deque<Tape::Cursor> cursors_;
  std::vector<Head> heads_;        // a heap
  Tape::Cursor* taken_ = nullptr;  // the one whose record Next gave last
};

// Walks two sorted lists of packed rows side by side. `meet` gets each pair of rows whose first
// `width` values are equal, and each row without a partner with an empty text in the other's place.
using Meet = std::function<absl::Status(std::string_view left, std::string_view right)>;
absl::Status PairRows(Sorter& left, Sorter& right, size_t width, const Watch& watch,
                      const Meet& meet);

}  // namespace windlass::sources
