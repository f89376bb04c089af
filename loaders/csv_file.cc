#include "loaders/csv_file.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "database/value_text.h"

namespace windlass::loaders {
namespace {

constexpr unsigned kFilePiece = 128U << 10;

absl::Status Unreadable(const std::string& name, const std::string& why) {
  return Failed(fmt::format("cannot read {}: {}", name, why));
}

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

absl::StatusOr<std::unique_ptr<CsvFile>> CsvFile::Open(const std::string& path, std::string name,
                                                       const std::string& encoding) {
  auto file = std::make_unique<CsvFile>();
  file->name_ = std::move(name);
  file->encoding_ = encoding;
  // Opening a pipe would otherwise wait for its writer.
  file->descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file->descriptor_ >= 0) file->file_ = gzdopen(file->descriptor_, "rb");
  if (file->file_ == nullptr || fstat(file->descriptor_, &file->opened_as_) != 0) {
    return Unreadable(file->name_, std::generic_category().message(errno));
  }
  if (!S_ISREG(file->opened_as_.st_mode)) return Unreadable(file->name_, "it is not a plain file");
  gzbuffer(file->file_, kFilePiece / 2);
  file->compressed_ = gzdirect(file->file_) == 0;
  if (!absl::EqualsIgnoreCase(encoding, "UTF-8")) {
    WL_ASSIGN(file->decoder_, OpenDecoder(encoding));
  }
  return file;
}

CsvFile::~CsvFile() {
  if (file_ != nullptr) gzclose_r(file_);
  if (decoder_ != nullptr) iconv_close(decoder_);
}

absl::StatusOr<size_t> CsvFile::ReadInto(std::string& bytes) {
  const size_t before = bytes.size();
  bytes.resize(before + kFilePiece);
  const int count = gzread(file_, bytes.data() + before, kFilePiece);
  int code = Z_OK;
  gzerror(file_, &code);
  if (code != Z_OK) {
    return Unreadable(name_, code == Z_ERRNO ? std::generic_category().message(errno)
                                             : "its gzip data is cut short or damaged");
  }
  bytes.resize(before + count);
  hash_.Add(std::string_view(bytes).substr(before));
  size_ += count;
  return count;
}

absl::StatusOr<bool> CsvFile::SkipSome() {
  undecoded_.clear();
  WL_ASSIGN(const size_t count, ReadInto(undecoded_));
  return count > 0;
}

absl::Status CsvFile::Fill() {
  if (undecodable_) return Undecodable(line_ + 1);
  text_.erase(0, start_);
  newline_ -= start_;
  start_ = 0;
  if (text_.size() > kLongestRow) {
    return ErrorAt(line_ + 1, fmt::format("the line is longer than {} MB", kLongestRow >> 20),
                   "see that this is a CSV file");
  }
  WL_ASSIGN(const size_t count, ReadInto(decoder_ == nullptr ? text_ : undecoded_));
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

absl::StatusOr<std::string_view> CsvFile::NextLine() {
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
    return ErrorAt(
        line_, "the line holds a NUL byte",
        "if the file is UTF-16, give the step `encoding = \"UTF-16LE\"`; else correct the file");
  }
  return line;
}

absl::Status CsvFile::Undecodable(std::int64_t line) const {
  return ErrorAt(line, fmt::format("the line is not valid {}", encoding_),
                 "give the step the file's `encoding`, such as \"WINDOWS-1252\" or \"UTF-16\"");
}

absl::Status CsvFile::Unchanged() const {
  struct stat now = {};
  if (fstat(descriptor_, &now) != 0)
    return Unreadable(name_, std::generic_category().message(errno));
  const bool same = now.st_size == opened_as_.st_size &&
                    now.st_mtim.tv_sec == opened_as_.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == opened_as_.st_mtim.tv_nsec;
  return same ? absl::OkStatus() : Changed();
}

absl::Status CsvFile::Changed() const {
  return With(
      Failed(fmt::format("{} changed while it was read", name_)), Detail::kNext,
      "run `windlass run` once it is whole; to hand a file over, write it under a name that "
      "`csv` does not match, and then rename it");
}

absl::Status CsvFile::ErrorAt(std::int64_t line, std::string_view cause,
                              std::string_view next) const {
  return With(With(Failed(fmt::format("{}, line {}: {}", name_, line, cause)), Detail::kPlace,
                   fmt::format("{}:{}", name_, line)),
              Detail::kNext, next);
}

}  // namespace windlass::loaders
