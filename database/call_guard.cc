#include "database/call_guard.h"

#include <algorithm>

namespace windlass::database {
namespace {

// How long a server has to answer or to obey, and how soon it is asked again.
constexpr Duration kGuardGrace = 3 * kSecond;
constexpr Duration kGuardAgain = 300 * kMillisecond;

Watch WithinGrace() { return {.deadline = SteadyTime() + kGuardGrace}; }

}  // namespace

CallGuard::CallGuard(Remedies& remedies, const Settings& settings, const Watch& watch)
    : remedies_(remedies), settings_(settings), watch_(watch), thread_([this] { Loop(); }) {}

CallGuard::~CallGuard() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closing_changed_.notify_one();
  thread_.join();
}

void CallGuard::Enter(bool cancel) {
  const std::lock_guard lock(mutex_);
  running_ = true;
  cancel_ = cancel;
  cut_ = false;
  last_sign_ = stopped_ = 0;
}

absl::Status CallGuard::Leave() {
  const std::lock_guard lock(mutex_);
  running_ = false;
  return std::exchange(cause_, absl::OkStatus());
}

void CallGuard::Loop() {
  std::unique_lock lock(mutex_);
  while (!closing_changed_.wait_for(lock, std::chrono::microseconds(Watch::kInterval),
                                    [this] { return closing_; })) {
    if (!running_ || cut_) continue;
    if (const absl::Status stop = watch_.Check(); !stop.ok()) {
      Stop(stop);
    } else if (settings_.network_timeout != kNever) {
      Listen();
    }
  }
}

void CallGuard::Stop(const absl::Status& cause) {
  if (stopped_ == 0) stopped_ = next_question_ = SteadyTime();
  if (SteadyTime() < next_question_) return;
  bool hope = true;
  if (SteadyTime() - stopped_ >= kGuardGrace) {
    // To undo a large statement takes long. After a signal, the server may do that alone.
    hope = !absl::IsCancelled(cause) && remedies_.AtWork(WithinGrace());
  } else if (cancel_) {
    // A cancelled statement may seem to succeed, as SLEEP does.
    cause_ = cause;
    hope = remedies_.Cancel(WithinGrace());
  }
  if (!hope) Cut(cause);
  next_question_ = SteadyTime() + kGuardAgain;
}

void CallGuard::Listen() {
  const Duration pause = settings_.network_timeout / 3;
  if (last_sign_ == 0) {
    last_sign_ = SteadyTime();
    next_question_ = last_sign_ + pause;
  }
  if (SteadyTime() < next_question_) return;
  next_question_ = SteadyTime() + pause;
  Watch limit = watch_;
  limit.deadline = std::min(limit.deadline, SteadyTime() + std::max(pause, kSecond));
  if (remedies_.AtWork(limit)) last_sign_ = SteadyTime();
  if (SteadyTime() - last_sign_ < settings_.network_timeout) return;
  Cut(With(absl::UnavailableError(fmt::format(
               "the connection to `{}` has been silent for its `network_timeout` of {}, and the "
               "server was not seen at work",
               settings_.name, FormatDuration(settings_.network_timeout))),
           Detail::kCode, "08S01"));
  remedies_.Evict(WithinGrace());
}

void CallGuard::Cut(absl::Status cause) {
  cause_ = std::move(cause);
  cut_ = true;
  remedies_.Cut();
}

}  // namespace windlass::database
