// A text file as lines of UTF-8, whatever its encoding.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "sources/decoder.h"

namespace windlass::sources {

// With its end (LF, CR or CRLF), if it has one.
template <typename Text>
struct BasicLine {
  Text text;
  bool utf8 = true;
};
using Line = BasicLine<std::string_view>;
using HeldLine = BasicLine<std::string>;

class Lines {
 public:
  // `file` outlives it. Its last `footer` lines are left out, and so are empty lines after those.
  Lines(File& file, std::string encoding, size_t footer = 0)
      : file_(file), decoder_(file, std::move(encoding)), footer_(footer) {}

  // The next line, or an empty one after the last. It holds until the next call.
  absl::StatusOr<Line> Next() { return footer_ == 0 ? NextInFile() : NextAboveFooter(); }

  // After the last line: the last one of the footer, or an empty text.
  std::string_view footer_end() const;

  const Decoder& decoder() const { return decoder_; }

 private:
  absl::Status Fill();
  absl::StatusOr<Line> NextInFile();
  absl::StatusOr<Line> NextAboveFooter();

  File& file_;
  Decoder decoder_;

  std::string text_;
  size_t start_ = 0;    // of the next line in `text_`
  size_t newline_ = 0;  // there is no LF in [start_, newline_)
  size_t return_ = 0;   // and no CR in [start_, return_)
  size_t sound_ = 0;    // the text before it has passed Decoder::Check
  bool ended_ = false;
  std::int64_t line_ = 0;  // the number of the line last read

  const size_t footer_;
  std::deque<HeldLine> held_;  // those that may be the footer
  size_t held_bytes_ = 0;
  size_t last_empty_ = 0;  // how many at the end of `held_` are empty
  HeldLine current_;
};

}  // namespace windlass::sources
