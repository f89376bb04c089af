// The lock is an open file description's: the kernel drops it with its process, it also excludes
// other threads, and it can be asked about without being taken.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/time.h"
#include "journal/files.h"
#include "journal/folder.h"

namespace windlass::journal {
namespace {

class LockFile final : public Lock {
 public:
  LockFile(const std::string& folder, int flags)
      : path_(folder + "/lock"), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {}
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile() override {
    if (descriptor_ < 0) return;
    // A child that is being spawned shares the description for a moment, and would keep it locked.
    Control(F_OFD_SETLK, F_UNLCK);
    close(descriptor_);
  }

  bool opened() const { return descriptor_ >= 0; }
  const std::string& path() const { return path_; }

  // The lock's type after the call, or nothing on an error.
  std::optional<int> Control(int command, short type) const {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET};
    if (fcntl(descriptor_, command, &range) != 0) return std::nullopt;
    return range.l_type;
  }

  // The text only helps people, so a full disk does not fail the lock.
  void Sign(const std::string& command) const {
    std::array<char, 256> host = {};
    gethostname(host.data(), host.size() - 1);
    const std::string text = fmt::format("`windlass {}` (process {} on {}, since {})\n", command,
                                         getpid(), host.data(), FormatTime(Now()));
    [[maybe_unused]] const ssize_t written = pwrite(descriptor_, text.data(), text.size(), 0);
  }

  std::string Holder() const {
    std::array<char, 512> text = {};
    const ssize_t size = pread(descriptor_, text.data(), text.size(), 0);
    const std::string_view lines(text.data(), size > 0 ? static_cast<size_t>(size) : 0);
    const size_t end = lines.find('\n');
    return end == std::string_view::npos ? "another process" : std::string(lines.substr(0, end));
  }

 private:
  static Time Now() { return WallTime() / kSecond * kSecond; }

  const std::string path_;
  const int descriptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Lock>> LockFolder(const std::string& folder,
                                                 const std::string& command) {
  WL_TRY(MakeFolder(folder));
  auto file = std::make_unique<LockFile>(folder, O_RDWR | O_CREAT);
  if (!file->opened()) return FileError("open", file->path(), errno);
  if (!file->Control(F_OFD_SETLK, F_WRLCK)) {
    if (errno != EAGAIN && errno != EACCES) return FileError("lock", file->path(), errno);
    return Busy(Diagnostic{.headline = "another windlass is at work on this plan",
                           .place = folder,
                           .cause = fmt::format("{} holds the lock", file->Holder()),
                           .safe = "nothing was done",
                           .next = "wait for it to end; `windlass status` shows how far it is"}
                    .Text());
  }
  file->Sign(command);
  return file;
}

absl::StatusOr<std::optional<std::string>> LockHolder(const std::string& folder) {
  const LockFile file(folder, O_RDONLY);
  if (!file.opened()) {
    if (errno == ENOENT) return std::optional<std::string>();
    return FileError("open", file.path(), errno);
  }
  const std::optional<int> type = file.Control(F_OFD_GETLK, F_WRLCK);
  if (!type) return FileError("ask about", file.path(), errno);
  return *type == F_UNLCK ? std::nullopt : std::optional(file.Holder());
}

}  // namespace windlass::journal
