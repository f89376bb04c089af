#include "sources/lines.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cerrno>

#include "database/value_text.h"

namespace windlass::sources {
namespace {

absl::StatusOr<iconv_t> OpenDecoder(const std::string& encoding) {
  iconv_t decoder = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(decoder) != -1) return decoder;
  return BadInput(
      fmt::format("the `encoding` \"{}\" is not known; `iconv -l` lists the names", encoding));
}

}  // namespace

absl::Status CheckEncoding(const std::string& encoding) {
  WL_ASSIGN(iconv_t decoder, OpenDecoder(encoding));
  iconv_close(decoder);
  return absl::OkStatus();
}

absl::Status Lines::Start() {
  if (absl::EqualsIgnoreCase(encoding_, "UTF-8")) return absl::OkStatus();
  WL_ASSIGN(decoder_, OpenDecoder(encoding_));
  return absl::OkStatus();
}

Lines::~Lines() {
  if (decoder_ != nullptr) iconv_close(decoder_);
}

absl::Status Lines::Fill() {
  if (undecodable_) return Undecodable(line_ + 1);
  text_.erase(0, start_);
  newline_ -= start_;
  start_ = 0;
  if (text_.size() > kLongestRow) {
    return file_.ErrorAt(line_ + 1, fmt::format("the line is longer than {} MB", kLongestRow >> 20),
                         "see that the file has the format that the step names");
  }
  WL_ASSIGN(const size_t count, file_.Read(decoder_ == nullptr ? text_ : undecoded_));
  ended_ = count == 0;
  if (undecoded_.empty()) return absl::OkStatus();

  char* in = undecoded_.data();
  size_t in_left = undecoded_.size();
  size_t out_left = in_left * 4;
  text_.resize(text_.size() + out_left);
  char* out = text_.data() + text_.size() - out_left;
  // A character may go on in the next piece.
  undecodable_ = iconv(decoder_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) &&
                 (errno == EILSEQ || (errno == EINVAL && ended_));
  ended_ = false;
  text_.resize(text_.size() - out_left);
  undecoded_.erase(0, undecoded_.size() - in_left);
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Lines::Next() {
  size_t end = 0;
  while (true) {
    const std::string_view text = text_;
    newline_ = std::min(text.find('\n', std::max(start_, newline_)), text.size());
    end = std::min(text.substr(0, newline_).find('\r', start_), newline_);
    if (end + 1 == newline_) ++end;  // CRLF, or a CR whose LF may be yet to come
    if (end < text.size() || ended_) break;
    WL_TRY(Fill());
  }
  std::string_view line = std::string_view(text_).substr(start_, end + 1 - start_);
  start_ += line.size();
  if (line.empty()) return line;
  if (++line_ == 1 && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (!database::CountCharacters(line)) return Undecodable(line_);
  if (line.find('\0') != std::string_view::npos) {
    return file_.ErrorAt(
        line_, "the line holds a NUL byte",
        "if the file is UTF-16, give the step `encoding = \"UTF-16LE\"`; else correct the file");
  }
  return line;
}

absl::Status Lines::Undecodable(std::int64_t line) const {
  return file_.ErrorAt(
      line, fmt::format("the line is not valid {}", encoding_),
      "give the step the file's `encoding`, such as \"WINDOWS-1252\" or \"UTF-16\"");
}

}  // namespace windlass::sources
