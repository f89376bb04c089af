// A text file's bytes as UTF-8, whatever its encoding.
#pragma once

#include <iconv.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "sources/file.h"

namespace windlass::sources {

class Decoder {
 public:
  // `file` outlives it, and `encoding` has passed CheckEncoding.
  Decoder(File& file, std::string encoding);
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // Appends some text, without a byte-order mark, or returns false at the end. What is UTF-8
  // already passes unchecked. `line` is where the text so far ends, for an error.
  absl::StatusOr<bool> Read(std::string& text, std::int64_t line);

  // Why `text`, which is at `line`, cannot be a file's text: OK if it can. Bytes that are not UTF-8
  // make a BadRow.
  absl::Status Check(std::string_view text, std::int64_t line) const;

 private:
  absl::StatusOr<bool> Convert(std::string& text, std::int64_t line);
  absl::Status Undecodable(std::int64_t line) const;

  File& file_;
  std::string encoding_;
  iconv_t iconv_ = nullptr;  // none for UTF-8
  std::string undecoded_;
  bool begun_ = false;
  bool undecodable_ = false;  // the next bytes are not in the encoding
};

// BadInput for a name that iconv does not know.
absl::Status CheckEncoding(const std::string& encoding);

}  // namespace windlass::sources
