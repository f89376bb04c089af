#include "server/watcher.h"

#include <algorithm>

#include "base/log.h"
#include "engine/mirrors.h"
#include "server/alerts.h"
#include "server/health.h"

namespace windlass::server {

Watcher::Watcher(Board& board) : board_(board) {
  Observe();
  poller_ = std::jthread([this] { Poll(); });
  sender_ = std::jthread([this] { Send(); });
}

Watcher::~Watcher() {
  const std::lock_guard lock(mutex_);
  stop_ = true;
  changed_.notify_all();
}

absl::StatusOr<audit::Reader> Watcher::Look() {
  const std::lock_guard lock(metrics_mutex_);
  return LookLocked();
}

absl::StatusOr<audit::Reader> Watcher::LookLocked() {
  WL_ASSIGN(audit::Reader reader, ReadJournal(*board_.Get().plan));
  // Counters that miss some events must not hide the page; they catch up if the error passes.
  if (const absl::Status followed = metrics_.Follow(reader); !followed.ok()) {
    log::Debug("cannot count the journal's events: {}", MessageOf(followed));
  }
  return reader;
}

void Watcher::AskSources() {
  const auto plan = board_.Get().plan;
  if (plan->sources.empty()) return;
  const absl::StatusOr<audit::Reader> reader = Look();
  if (!reader.ok()) return;
  auto retained = engine::RetainedLogBytes(*plan, reader->state());
  board_.Edit([&](Situation& situation) { situation.retained_log_bytes = std::move(retained); });
}

absl::StatusOr<std::string> Watcher::MetricsText() {
  AskSources();
  const std::lock_guard lock(metrics_mutex_);
  WL_ASSIGN(const audit::Reader reader, LookLocked());
  return metrics_.Text(reader, board_.Get(), WallTime());
}

void Watcher::Observe() {
  const auto find = [this] {
    const Situation situation = board_.Get();
    const auto reader = Look();
    const Time now = WallTime();
    return FindingsOf(HealthOf(reader, situation, now), situation, now);
  };
  const auto plan = board_.Get().plan;
  if (plan->service->alerts.empty()) Look().IgnoreError();  // keeps the counters current
  NoteWaiting(QueueAlerts(*plan, WallTime(), find));
}

void Watcher::NoteWaiting(const absl::StatusOr<int>& waiting) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(trouble_, waiting.status()) != waiting.status() && !waiting.ok()) {
    log::Error(waiting.status());
  }
  if (!waiting.ok()) return;
  news_ = news_ || *waiting > waiting_;
  waiting_ = *waiting;
  board_.Edit([&](Situation& situation) { situation.alerts_waiting = *waiting; });
  if (waiting_ > 0) changed_.notify_all();
}

void Watcher::Poll() {
  constexpr std::chrono::seconds kInterval(2);
  std::unique_lock lock(mutex_);
  for (std::int64_t round = 0; !changed_.wait_for(lock, kInterval, [this] { return stop_.load(); });
       ++round) {
    lock.unlock();
    Observe();
    if (round % 5 == 0) AskSources();
    lock.lock();
  }
}

void Watcher::Send() {
  Duration pause = 0;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait_for(lock, std::chrono::microseconds(pause), [this] { return stop_ || news_; });
    changed_.wait(lock, [this] { return stop_ || waiting_ > 0; });
    if (stop_) return;
    news_ = false;
    lock.unlock();
    const absl::StatusOr<int> left = SendAlerts(*board_.Get().plan, stop_);
    NoteWaiting(left);
    lock.lock();
    pause = left.ok() && *left == 0 ? 0 : std::clamp(2 * pause, kSecond, kMinute);
  }
}

}  // namespace windlass::server
