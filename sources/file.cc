#include "sources/file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/time.h"

namespace windlass::sources {
namespace {

constexpr unsigned kFilePiece = 128U << 10;

absl::Status Unreadable(const std::string& name, const std::string& why) {
  return Failed(fmt::format("cannot read {}: {}", name, why));
}

}  // namespace

File::File() = default;

File::~File() {
  if (gzip_ != nullptr) inflateEnd(gzip_.get());
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<std::unique_ptr<File>> File::Own(int descriptor, std::string name) {
  if (descriptor < 0) return Unreadable(name, std::generic_category().message(errno));
  auto file = std::make_unique<File>();
  file->name_ = std::move(name);
  file->descriptor_ = descriptor;
  if (fstat(descriptor, &file->opened_as_) != 0) {
    return Unreadable(file->name_, std::generic_category().message(errno));
  }
  if (!S_ISREG(file->opened_as_.st_mode)) return Unreadable(file->name_, "it is not a plain file");
  std::string start(2, '\0');
  if (pread(descriptor, start.data(), start.size(), 0) < 0) {
    return Unreadable(file->name_, std::generic_category().message(errno));
  }
  if (start == "\x1F\x8B" || (start[0] == '\x1F' && file->size_on_disk() == 1)) {
    file->gzip_ = std::make_unique<z_stream>();
    WL_CHECK(inflateInit2(file->gzip_.get(), MAX_WBITS + 16) == Z_OK);
  }
  return file;
}

absl::StatusOr<std::unique_ptr<File>> File::Open(const std::string& path, std::string name) {
  // Opening a pipe would otherwise wait for its writer.
  WL_ASSIGN(auto file, Own(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), std::move(name)));
  file->path_ = path;
  return file;
}

absl::StatusOr<std::unique_ptr<File>> File::Of(int descriptor, std::string name) {
  return Own(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), std::move(name));
}

absl::StatusOr<std::unique_ptr<File>> File::Again(std::int64_t most) const {
  WL_ASSIGN(auto file, Of(descriptor_, name_));
  file->path_ = path_;
  file->watch_ = watch_;
  file->hashes_ = false;
  file->most_ = std::min(most_, most);
  return file;
}

absl::Status File::ReadStored(std::string& bytes) {
  WL_TRY(watch_.Check());
  const size_t before = bytes.size();
  bytes.resize(before + kFilePiece);
  const ssize_t count = pread(descriptor_, bytes.data() + before, kFilePiece, offset_);
  if (count < 0) return Unreadable(name_, std::generic_category().message(errno));
  bytes.resize(before + count);
  offset_ += count;
  return absl::OkStatus();
}

absl::Status File::Damaged(std::string_view how) const {
  return With(Unreadable(name_, fmt::format("its gzip data is {} at byte {}", how,
                                            offset_ - gzip_->avail_in)),
              Detail::kNext, "get the file anew; `gzip -t` tests it");
}

// gzread would take a damaged member for the end of the file.
absl::Status File::Unpack(std::string& bytes) {
  WL_TRY(watch_.Check());
  z_stream& gzip = *gzip_;
  bytes.resize(bytes.size() + kFilePiece);
  gzip.next_out = reinterpret_cast<Bytef*>(bytes.data() + bytes.size() - kFilePiece);
  gzip.avail_out = kFilePiece;
  while (gzip.avail_out > 0) {
    if (gzip.avail_in == 0) {
      packed_.clear();
      WL_TRY(ReadStored(packed_));
      if (packed_.empty() && within_ == Within::kMember) return Damaged("cut short");
      if (packed_.empty()) break;
      gzip.next_in = reinterpret_cast<Bytef*>(packed_.data());
      gzip.avail_in = packed_.size();
    }
    if (within_ != Within::kMember && *gzip.next_in == 0) {
      within_ = Within::kPadding;
      ++gzip.next_in;
      --gzip.avail_in;
      continue;
    }
    if (within_ == Within::kPadding) return Damaged("damaged");
    if (within_ == Within::kGap) WL_CHECK(inflateReset(&gzip) == Z_OK);
    const int code = inflate(&gzip, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END) return Damaged("damaged");
    within_ = code == Z_OK ? Within::kMember : Within::kGap;
  }
  bytes.resize(bytes.size() - gzip.avail_out);
  return absl::OkStatus();
}

absl::StatusOr<size_t> File::Read(std::string& bytes) {
  const size_t before = bytes.size();
  WL_TRY(compressed() ? Unpack(bytes) : ReadStored(bytes));
  const std::string_view piece = std::string_view(bytes).substr(before, most_ - size_);
  bytes.resize(before + piece.size());
  if (hashes_) hash_.Add(piece);
  size_ += std::ssize(piece);
  return piece.size();
}

absl::Status File::SkipRest() {
  for (std::string piece;; piece.clear()) {
    WL_ASSIGN(const size_t count, Read(piece));
    if (count == 0) return absl::OkStatus();
  }
}

std::string File::Stamp() const {
  const struct stat& file = opened_as_;
  if (file.st_ctim.tv_sec * kSecond > WallTime() - 3 * kSecond) return "";
  return fmt::format("{} {} {}.{:09} {}.{:09}", file.st_ino, file.st_size, file.st_mtim.tv_sec,
                     file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

absl::Status File::Unchanged() const {
  struct stat now = {};
  if (fstat(descriptor_, &now) != 0)
    return Unreadable(name_, std::generic_category().message(errno));
  const bool same = now.st_size == opened_as_.st_size &&
                    now.st_mtim.tv_sec == opened_as_.st_mtim.tv_sec &&
                    now.st_mtim.tv_nsec == opened_as_.st_mtim.tv_nsec;
  return same ? absl::OkStatus() : Changed();
}

absl::Status File::Changed() const {
  return With(
      Failed(fmt::format("{} changed while it was read", name_)), Detail::kNext,
      "run `windlass run` once it is whole; to hand a file over, write it under a name that "
      "the step does not match, and then rename it");
}

absl::Status File::ErrorAt(std::int64_t line, std::string_view cause, std::string_view next,
                           std::string_view place) const {
  const std::string words = place.empty() ? fmt::format("line {}", line) : std::string(place);
  return With(With(Failed(fmt::format("{}, {}: {}", name_, words, cause)), Detail::kPlace,
                   fmt::format("{}:{}", name_, line)),
              Detail::kNext, next);
}

}  // namespace windlass::sources
