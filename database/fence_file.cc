#include "database/fence_file.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/secrets.h"
#include "database/receipt_row.h"

namespace windlass::database {

FenceFile::~FenceFile() {
  if (file_ >= 0) close(file_);
}

absl::Status FenceFile::Take(const std::string& step, const Watch& watch) {
  const Time deadline = SteadyTime() + settings_.lock_timeout;
  while (true) {
    WL_ASSIGN(const bool taken, Lock(step, F_WRLCK));
    if (taken) return absl::OkStatus();
    WL_TRY(watch.Check());
    if (SteadyTime() >= deadline)
      return Busy(fmt::format("another windlass is running `{}`", step));
    absl::SleepFor(absl::Microseconds(Watch::kInterval));
  }
}

absl::Status FenceFile::Release(const std::string& step) { return Lock(step, F_UNLCK).status(); }

absl::StatusOr<bool> FenceFile::Lock(const std::string& step, short type) {
  if (file_ < 0) file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  struct flock range {};
  range.l_type = type;
  range.l_start = LockKey(settings_.plan, step);
  range.l_len = 1;
  if (file_ >= 0 && fcntl(file_, F_OFD_SETLK, &range) == 0) return true;
  if (errno == EAGAIN) return false;
  const std::string reason = std::generic_category().message(errno);
  return Failed(fmt::format("cannot lock {}: {}", Redact(path_), reason));
}

}  // namespace windlass::database
