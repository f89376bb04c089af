// A CSV file as lines of UTF-8, whatever its compression and encoding.
#pragma once

#include <iconv.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/sha256.h"
#include "base/status.h"

struct gzFile_s;

namespace windlass::loaders {

class CsvFile {
 public:
  // The most that one row may hold, in bytes.
  static constexpr size_t kLongestRow = size_t{16} << 20;

  // `name` is for messages.
  static absl::StatusOr<std::unique_ptr<CsvFile>> Open(const std::string& path, std::string name,
                                                       const std::string& encoding);
  CsvFile() = default;
  ~CsvFile();
  CsvFile(const CsvFile&) = delete;
  CsvFile& operator=(const CsvFile&) = delete;

  // The next line with its end (LF, CR or CRLF), or nothing after the last. A byte-order mark is
  // left out. It holds until the next call.
  absl::StatusOr<std::string_view> NextLine();
  // Of the line last returned, from 1.
  std::int64_t line() const { return line_; }

  // In place of NextLine, to learn the hash alone. False at the end.
  absl::StatusOr<bool> SkipSome();

  // Of the content, uncompressed. Call Hash once, at the end.
  std::string Hash() { return Hex(hash_.Finish()); }
  std::int64_t size() const { return size_; }

  bool compressed() const { return compressed_; }
  const std::string& name() const { return name_; }
  const struct stat& opened_as() const { return opened_as_; }

  // An error if the file was written to since it was opened.
  absl::Status Unchanged() const;
  absl::Status Changed() const;

  // An error at `line` of this file.
  absl::Status ErrorAt(std::int64_t line, std::string_view cause, std::string_view next) const;

 private:
  absl::StatusOr<size_t> ReadInto(std::string& bytes);
  absl::Status Fill();
  absl::Status Undecodable(std::int64_t line) const;

  std::string name_;
  std::string encoding_;
  int descriptor_ = -1;  // `file_` owns it
  gzFile_s* file_ = nullptr;
  iconv_t decoder_ = nullptr;  // none for UTF-8
  struct stat opened_as_ = {};
  bool compressed_ = false;
  Sha256 hash_;
  std::int64_t size_ = 0;

  std::string undecoded_;
  std::string text_;
  size_t start_ = 0;    // of the next line in `text_`
  size_t newline_ = 0;  // no LF stands in [start_, newline_)
  bool ended_ = false;
  bool undecodable_ = false;  // what follows `text_`
  std::int64_t line_ = 0;
};

// BadInput for a name that iconv does not know.
absl::Status CheckEncoding(const std::string& encoding);

}  // namespace windlass::loaders
