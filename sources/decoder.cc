#include "sources/decoder.h"

#include <absl/strings/match.h>
#include <simdjson.h>

#include <cerrno>

#include "sources/format.h"

namespace windlass::sources {
namespace {

bool IsOpen(iconv_t decoder) { return reinterpret_cast<std::intptr_t>(decoder) != -1; }

// By bzip2, xz or zstd.
bool IsPackedOtherwise(std::string_view start) {
  return (start.starts_with("BZh") && start.find("1AY&SY") == 4) ||
         start.starts_with("\xFD\x37zXZ") || start.starts_with("\x28\xB5\x2F\xFD");
}

}  // namespace

absl::Status CheckEncoding(const std::string& encoding) {
  iconv_t decoder = iconv_open("UTF-8", encoding.c_str());
  if (!IsOpen(decoder)) {
    return BadInput(
        fmt::format("the `encoding` \"{}\" is not known; `iconv -l` lists the names", encoding));
  }
  iconv_close(decoder);
  // These have iconv drop or replace what it cannot read.
  if (absl::StrContains(encoding, "//")) {
    return BadInput(fmt::format("the `encoding` \"{}\" must be a name without `//`", encoding));
  }
  return absl::OkStatus();
}

Decoder::Decoder(File& file, std::string encoding) : file_(file), encoding_(std::move(encoding)) {}

Decoder::~Decoder() {
  if (iconv_ != nullptr) iconv_close(iconv_);
}

absl::StatusOr<bool> Decoder::Convert(std::string& text, std::int64_t line) {
  const size_t before = text.size();
  for (bool ended = false; text.size() == before && !ended;) {
    if (undecodable_) return Undecodable(line);
    WL_ASSIGN(const size_t count, file_.Read(undecoded_));
    ended = count == 0;
    char* in = undecoded_.data();
    size_t in_left = undecoded_.size();
    size_t out_left = in_left * 4 + 64;
    text.resize(before + out_left);
    char* out = text.data() + before;
    // A character may go on in the next piece.
    undecodable_ = iconv(iconv_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) &&
                   (errno == EILSEQ || (errno == EINVAL && ended));
    ended = ended && in_left == 0;
    // Some decoders hold a letter back, since an accent may follow it.
    if (ended) iconv(iconv_, nullptr, nullptr, &out, &out_left);
    text.resize(text.size() - out_left);
    undecoded_.erase(0, undecoded_.size() - in_left);
  }
  return text.size() > before;
}

absl::StatusOr<bool> Decoder::Read(std::string& text, std::int64_t line) {
  const bool first = !std::exchange(begun_, true);
  if (first && !absl::EqualsIgnoreCase(encoding_, "UTF-8")) {
    // A file that says it is UTF-8 knows better than the plan.
    WL_ASSIGN(const auto again, file_.Again());
    std::string start;
    WL_TRY(again->Read(start).status());
    if (start.starts_with("\xEF\xBB\xBF")) encoding_ = "UTF-8";
  }
  if (first && !absl::EqualsIgnoreCase(encoding_, "UTF-8")) {
    iconv_t decoder = iconv_open("UTF-8", encoding_.c_str());
    if (!IsOpen(decoder)) return Failed(fmt::format("cannot start a decoder for {}", encoding_));
    iconv_ = decoder;
  }
  const size_t before = text.size();
  WL_TRY(iconv_ == nullptr ? file_.Read(text).status() : Convert(text, line).status());
  const std::string_view piece = std::string_view(text).substr(before);
  if (piece.empty()) return false;
  if (first && piece.starts_with("PK\x03\x04")) {
    return file_.ErrorAt(1, "the file is a zip archive or a workbook, and not text",
                         "unpack it, or save it as text");
  }
  if (first && IsPackedOtherwise(piece)) {
    return file_.ErrorAt(1, "the file is compressed, and not with gzip", "unpack it");
  }
  if (first && piece.starts_with("\xEF\xBB\xBF")) text.erase(before, 3);
  return true;
}

absl::Status Decoder::Check(std::string_view text, std::int64_t line) const {
  if (text.find('\0') != std::string_view::npos) {
    return file_.ErrorAt(line, "the line holds a NUL byte",
                         "if the file is UTF-16, give the step `encoding = \"UTF-16\"`; else it is "
                         "damaged, or no text");
  }
  if (simdjson::validate_utf8(text)) return absl::OkStatus();
  return BadRow(Undecodable(line), "the line is not valid UTF-8");
}

absl::Status Decoder::Undecodable(std::int64_t line) const {
  return file_.ErrorAt(
      line, fmt::format("the line is not valid {}", encoding_),
      "give the step the file's `encoding`, such as \"WINDOWS-1252\" or \"UTF-16\"");
}

}  // namespace windlass::sources
