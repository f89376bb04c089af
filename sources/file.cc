#include "sources/file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>

#include "base/time.h"

namespace windlass::sources {
namespace {

constexpr unsigned kFilePiece = 128U << 10;

absl::Status Unreadable(const std::string& name, const std::string& why) {
  return Failed(fmt::format("cannot read {}: {}", name, why));
}

}  // namespace

absl::StatusOr<std::unique_ptr<File>> File::Open(const std::string& path, std::string name) {
  auto file = std::make_unique<File>();
  file->name_ = std::move(name);
  // Opening a pipe would otherwise wait for its writer.
  file->descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file->descriptor_ >= 0) file->file_ = gzdopen(file->descriptor_, "rb");
  if (file->file_ == nullptr || fstat(file->descriptor_, &file->opened_as_) != 0) {
    return Unreadable(file->name_, std::generic_category().message(errno));
  }
  if (!S_ISREG(file->opened_as_.st_mode)) return Unreadable(file->name_, "it is not a plain file");
  gzbuffer(file->file_, kFilePiece / 2);
  file->compressed_ = gzdirect(file->file_) == 0;
  return file;
}

File::~File() {
  if (file_ != nullptr) gzclose_r(file_);
}

absl::StatusOr<size_t> File::Read(std::string& bytes) {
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

absl::StatusOr<bool> File::SkipSome() {
  skipped_.clear();
  WL_ASSIGN(const size_t count, Read(skipped_));
  return count > 0;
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

absl::Status File::ErrorAt(std::int64_t line, std::string_view cause, std::string_view next) const {
  return With(With(Failed(fmt::format("{}, line {}: {}", name_, line, cause)), Detail::kPlace,
                   fmt::format("{}:{}", name_, line)),
              Detail::kNext, next);
}

}  // namespace windlass::sources
