// One open file of any format: its bytes, unpacked if it is gzipped, and their hash.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"
#include "base/watch.h"
#include "sources/content_hash.h"

struct z_stream_s;

namespace windlass::sources {

class File {
 public:
  // `name` is for messages.
  static absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, std::string name);
  // Reads the open file from its start, and leaves `descriptor` and its offset alone.
  static absl::StatusOr<std::unique_ptr<File>> Of(int descriptor, std::string name);
  File();
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  // A second reader of the same file, from its start. It has the same watch, and no hash. Its
  // content ends after `most` bytes, or where this reader's does.
  absl::StatusOr<std::unique_ptr<File>> Again(std::int64_t most = INT64_MAX) const;

  // Applies to every later read.
  void SetWatch(const Watch& watch) { watch_ = watch; }
  const Watch& watch() const { return watch_; }

  // Appends the next piece of the content to `bytes`. Returns its size, which is 0 at the end.
  absl::StatusOr<size_t> Read(std::string& bytes);
  // Reads what is left, so that the hash is complete.
  absl::Status SkipRest();

  // Of the unpacked content that has been read.
  std::string Hash() const { return hash_.SoFar(); }
  ContentHash& content_hash() { return hash_; }
  std::int64_t size() const { return size_; }

  // A text that changes whenever the file does. It is empty for a file so fresh that the file
  // system's clock might not show a further change.
  std::string Stamp() const;

  bool compressed() const { return gzip_ != nullptr; }
  std::int64_t size_on_disk() const { return opened_as_.st_size; }
  // When it was last written, or moved to its place.
  Time changed_at() const {
    return opened_as_.st_ctim.tv_sec * kSecond + opened_as_.st_ctim.tv_nsec / 1000;
  }
  const std::string& name() const { return name_; }
  // For a library that reads the file itself. The path is empty for a file made by Of.
  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }

  // Changed() if the file was written to since it was opened.
  absl::Status Unchanged() const;
  absl::Status Changed() const;

  // An error at `line` of this file. `place` says it in words, where "line N" does not do.
  absl::Status ErrorAt(std::int64_t line, std::string_view cause, std::string_view next,
                       std::string_view place = "") const;

 private:
  static absl::StatusOr<std::unique_ptr<File>> Own(int descriptor, std::string name);
  absl::Status ReadStored(std::string& bytes);
  absl::Status Unpack(std::string& bytes);
  absl::Status Damaged(std::string_view how) const;

  std::string name_;
  std::string path_;
  int descriptor_ = -1;
  std::int64_t offset_ = 0;  // of the next stored byte
  struct stat opened_as_ = {};
  Watch watch_;

  std::unique_ptr<z_stream_s> gzip_;
  std::string packed_;
  // Gzip data is any number of members, and tape tools pad it with zeros.
  enum class Within : std::uint8_t { kMember, kGap, kPadding } within_ = Within::kMember;

  bool hashes_ = true;
  ContentHash hash_;
  std::int64_t size_ = 0;
  std::int64_t most_ = INT64_MAX;
};

}  // namespace windlass::sources
