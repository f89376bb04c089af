// Records that wait their turn: in memory while they are few, and else in a nameless file.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace windlass::sources {

// Holds the blocks of any number of tapes. The file is made on first use, and goes with the object
// or the process.
class TapeFile {
 public:
  struct Block {
    std::int64_t offset = 0;
    size_t size = 0;
  };

  explicit TapeFile(std::string folder) : folder_(std::move(folder)) {}
  ~TapeFile();
  TapeFile(const TapeFile&) = delete;
  TapeFile& operator=(const TapeFile&) = delete;

  absl::StatusOr<Block> Write(std::string_view bytes);
  absl::Status Read(Block block, std::string& bytes) const;

 private:
  absl::Status Fault() const;

  std::string folder_;
  int descriptor_ = -1;
  std::int64_t size_ = 0;
};

// Takes one record, which is valid only during the call.
using TakeRecord = std::function<absl::Status(std::string_view)>;

// Gives its records back in the order in which they were added.
class Tape {
 public:
  class Cursor {
   public:
    // The tape outlives the cursor, and gets no more records meanwhile.
    explicit Cursor(const Tape& tape) : tape_(&tape) {}
    // Returns false after the last. The record is valid until the next call.
    absl::StatusOr<bool> Next(std::string_view& record);

   private:
    const Tape* tape_;
    size_t blocks_read_ = 0;
    std::string block_;
    std::string_view rest_;
  };

  // The file outlives the tape.
  explicit Tape(TapeFile& file) : file_(&file) {}

  absl::Status Add(std::string_view record);
  absl::Status Each(const TakeRecord& take) const;

  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  TapeFile* file_;
  std::vector<TapeFile::Block> blocks_;
  std::string last_;  // the records after those blocks
  std::int64_t size_ = 0;
};

}  // namespace windlass::sources
