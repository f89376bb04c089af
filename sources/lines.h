// A text file as lines of UTF-8, whatever its encoding.
#pragma once

#include <iconv.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "sources/file.h"

namespace windlass::sources {

class Lines {
 public:
  // The most that one row may hold, in bytes.
  static constexpr size_t kLongestRow = size_t{16} << 20;

  // `file` outlives it. Call Start before Next.
  Lines(File& file, std::string encoding) : file_(file), encoding_(std::move(encoding)) {}
  ~Lines();
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;

  absl::Status Start();

  // The next line with its end (LF, CR or CRLF), or an empty text after the last. A byte-order mark
  // is left out. The text is valid until the next call.
  absl::StatusOr<std::string_view> Next();

 private:
  absl::Status Fill();
  absl::Status Undecodable(std::int64_t line) const;

  File& file_;
  std::string encoding_;
  iconv_t decoder_ = nullptr;  // none for UTF-8

  std::string undecoded_;
  std::string text_;
  size_t start_ = 0;    // of the next line in `text_`
  size_t newline_ = 0;  // there is no LF in [start_, newline_)
  bool ended_ = false;
  bool undecodable_ = false;  // the bytes after `text_` are not in the encoding
  std::int64_t line_ = 0;     // the number of the line last returned
};

// BadInput for a name that iconv does not know.
absl::Status CheckEncoding(const std::string& encoding);

}  // namespace windlass::sources
