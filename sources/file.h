// One open file of any format: its bytes, unpacked if it is gzipped, and their hash.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/sha256.h"
#include "base/status.h"
#include "base/time.h"

struct gzFile_s;

namespace windlass::sources {

class File {
 public:
  // `name` is for messages.
  static absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, std::string name);
  File() = default;
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // Appends the next piece of the content to `bytes`. Returns its size, which is 0 at the end.
  absl::StatusOr<size_t> Read(std::string& bytes);
  // Reads a piece only for the hash. False at the end.
  absl::StatusOr<bool> SkipSome();

  // Of the unpacked content that has been read. Call Hash once, at the end.
  std::string Hash() { return Hex(hash_.Finish()); }
  std::int64_t size() const { return size_; }

  // A text that changes whenever the file does. It is empty for a file so fresh that the file
  // system's clock might not show a further change.
  std::string Stamp() const;

  bool compressed() const { return compressed_; }
  std::int64_t size_on_disk() const { return opened_as_.st_size; }
  // When it was last written, or moved to its place.
  Time changed_at() const {
    return opened_as_.st_ctim.tv_sec * kSecond + opened_as_.st_ctim.tv_nsec / 1000;
  }
  const std::string& name() const { return name_; }

  // Changed() if the file was written to since it was opened.
  absl::Status Unchanged() const;
  absl::Status Changed() const;

  // An error at `line` of this file.
  absl::Status ErrorAt(std::int64_t line, std::string_view cause, std::string_view next) const;

 private:
  std::string name_;
  int descriptor_ = -1;  // `file_` owns it
  gzFile_s* file_ = nullptr;
  struct stat opened_as_ = {};
  bool compressed_ = false;
  Sha256 hash_;
  std::int64_t size_ = 0;
  std::string skipped_;
};

}  // namespace windlass::sources
