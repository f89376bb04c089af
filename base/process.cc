#include "base/process.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/log.h"
#include "base/secrets.h"

namespace windlass {
namespace {

// From SIGTERM to SIGKILL.
constexpr Duration kTimeToEnd = 2 * kSecond;
// Where the program finds its lock: above what a shell script can name, and so close by mistake.
constexpr int kInheritedLock = 100;

class OwnedDescriptor {
 public:
  explicit OwnedDescriptor(int number) : number_(number) {}
  ~OwnedDescriptor() { Reset(); }
  OwnedDescriptor(const OwnedDescriptor&) = delete;
  OwnedDescriptor& operator=(const OwnedDescriptor&) = delete;

  int get() const { return number_; }
  void Reset(int number = -1) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }

 private:
  int number_;
};

absl::Status SystemFailure(std::string_view what, int error) {
  return Failed(Redact(fmt::format("cannot {}: {}", what, std::generic_category().message(error))));
}

std::vector<char*> PointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Tells a process from any other that has had its id, or will. Empty if it has ended.
std::string IdentityOf(pid_t pid) {
  std::string boot;
  std::string stat;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat, '\0');
  // After the name come the state and, 19 fields on, the start time.
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string field;
  if (!(fields >> field) || field == "Z") return "";
  for (int i = 0; i < 19; ++i) fields >> field;
  return boot + "/" + field;
}

// Waits until the lock is ours, and the process that it names has ended. The lock alone would miss
// a program that closes its descriptors, and the name alone one that leaves children behind.
absl::Status AwaitPredecessor(int lock, const std::string& path, const Watch& watch) {
  for (bool told = false;; told = true) {
    const bool locked = flock(lock, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno != EWOULDBLOCK) return SystemFailure("lock " + path, errno);
    pid_t pid = 0;
    std::string identity;
    std::ifstream(path) >> pid >> identity;
    const bool running = !identity.empty() && IdentityOf(pid) == identity;
    if (locked && !running) return absl::OkStatus();
    if (!told) {
      log::Warning("waiting for an earlier attempt of the command, which outlived its windlass; {}",
                   running ? fmt::format("`kill -- -{}` ends it", pid)
                           : fmt::format("`fuser -k {}` ends it", path));
    }
    WL_TRY(watch.Check());
    absl::SleepFor(absl::Microseconds(Watch::kInterval));
  }
}

absl::StatusOr<pid_t> Spawn(const Program& program, int output, int errors, int lock) {
  // A file, unlike a pipe, takes the whole input even if the program never reads it.
  const OwnedDescriptor input(memfd_create("input", MFD_CLOEXEC));
  if (input.get() < 0 || pwrite(input.get(), program.input.data(), program.input.size(), 0) !=
                             std::ssize(program.input)) {
    return SystemFailure("store a program's input", errno);
  }
  std::vector<std::string> environment = program.variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    const auto same = [name](const std::string& ours) { return ours.starts_with(name); };
    if (std::ranges::none_of(program.variables, same)) environment.emplace_back(variable);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, program.folder.c_str());
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  // The lock waits in the next place while all else is closed.
  constexpr int kNext = STDERR_FILENO + 1;
  if (lock >= 0) posix_spawn_file_actions_adddup2(&actions, lock, kNext);
  posix_spawn_file_actions_addclosefrom_np(&actions, lock >= 0 ? kNext + 1 : kNext);
  if (lock >= 0) {
    posix_spawn_file_actions_adddup2(&actions, kNext, kInheritedLock);
    posix_spawn_file_actions_addclose(&actions, kNext);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  // A session of its own has no terminal, so a prompt for a password fails instead of hanging.
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<std::string> argv = program.argv;
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0].c_str(), &actions, &attributes,
                                 PointersTo(argv).data(), PointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemFailure(fmt::format("start `{}`", argv[0]), error);
  return pid;
}

// Leaves it unreaped, so that its group's id cannot pass to another process.
bool HasEnded(pid_t pid) {
  siginfo_t info{};
  return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// A pipe from the child, and whoever takes what comes through it.
struct Outlet {
  OwnedDescriptor from_child{-1};
  OwnedDescriptor to_parent{-1};
  std::function<void(std::string_view)> take;

  absl::Status Open() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemFailure("make a pipe", errno);
    from_child.Reset(ends[0]);
    to_parent.Reset(ends[1]);
    return absl::OkStatus();
  }
  bool open() const { return from_child.get() >= 0; }
};

// Waits a little for output, and passes it on. Closes a pipe at its end. False if none came.
bool Relay(std::array<Outlet, 2>& outlets, Duration wait) {
  std::array<pollfd, 2> ready = {pollfd{outlets[0].from_child.get(), POLLIN, 0},
                                 pollfd{outlets[1].from_child.get(), POLLIN, 0}};
  if (poll(ready.data(), ready.size(), static_cast<int>(wait / kMillisecond)) <= 0) return false;
  bool came = false;
  std::array<char, 65536> buffer;
  for (size_t i = 0; i < ready.size(); ++i) {
    if (ready[i].revents == 0) continue;
    const ssize_t size = read(ready[i].fd, buffer.data(), buffer.size());
    if (size > 0) outlets[i].take({buffer.data(), static_cast<size_t>(size)});
    if (size == 0) outlets[i].from_child.Reset();
    came = came || size > 0;
  }
  return came;
}

}  // namespace

absl::StatusOr<Exit> RunProgram(const Program& program, const Watch& watch,
                                const std::function<void(std::string_view)>& output) {
  const bool locking = !program.lock_file.empty();
  const OwnedDescriptor lock(
      locking ? open(program.lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1);
  if (locking) {
    if (lock.get() < 0) return SystemFailure("open " + program.lock_file, errno);
    WL_TRY(AwaitPredecessor(lock.get(), program.lock_file, watch));
  }
  WL_TRY(watch.Check());
  Exit exit;
  std::array<Outlet, 2> outlets;
  Outlet& errors = outlets[0];
  Outlet& data = outlets[1];
  errors.take = output;
  data.take = [&](std::string_view bytes) {
    if (exit.stopped.ok()) exit.stopped = program.take_data(bytes);
  };
  WL_TRY(errors.Open());
  if (program.take_data) WL_TRY(data.Open());
  WL_ASSIGN(const pid_t pid, Spawn(program, (data.open() ? data : errors).to_parent.get(),
                                   errors.to_parent.get(), lock.get()));
  for (Outlet& outlet : outlets) outlet.to_parent.Reset();
  if (locking &&
      !(std::ofstream(program.lock_file) << pid << ' ' << IdentityOf(pid) << std::endl)) {
    log::Warning("cannot write {}", program.lock_file);
  }

  Time kill_at = kNever;
  const auto any_open = [&] { return errors.open() || data.open(); };
  // After SIGTERM, an open pipe shows that some of the group are still cleaning up.
  while ((!HasEnded(pid) || (kill_at != kNever && any_open())) && SteadyTime() < kill_at) {
    if (exit.stopped.ok()) exit.stopped = watch.Check();
    if (kill_at == kNever && !exit.stopped.ok()) {
      kill(-pid, SIGTERM);
      kill_at = SteadyTime() + kTimeToEnd;
    }
    Relay(outlets, any_open() ? Watch::kInterval : 2 * kMillisecond);
  }
  // The data are whole only once nobody can add to them.
  for (const Time end = SteadyTime() + kTimeToEnd; data.open() && exit.stopped.ok();) {
    const bool late = SteadyTime() > end;
    Relay(outlets, Watch::kInterval);
    exit.left_writer = late && data.open();
    if (late) break;
  }
  if (!program.may_detach || !exit.stopped.ok()) kill(-pid, SIGKILL);
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) WL_CHECK(errno == EINTR);
  // A pipe holds one buffer; any more comes from a process that has left the group.
  for (int i = 0; i < 16 && Relay(outlets, 0);) ++i;
  if (WIFSIGNALED(status)) {
    exit.signal = WTERMSIG(status);
  } else {
    exit.code = WEXITSTATUS(status);
  }
  // A daemon that a finished command has started (an ssh master, say) is no attempt of the step.
  if (locking && exit.stopped.ok() && exit.signal == 0) flock(lock.get(), LOCK_UN);
  return exit;
}

}  // namespace windlass
