// Follows the journal for the service, whoever writes it: counts its events, and raises and sends
// alerts, on threads of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "audit/reader.h"
#include "server/metrics.h"
#include "server/situation.h"

namespace windlass::server {

// Thread-safe.
class Watcher {
 public:
  // Observes once before it returns.
  explicit Watcher(Board& board);
  // Cuts a delivery short; that alert stays owed.
  ~Watcher();

  // The journal now.
  absl::StatusOr<audit::Reader> Look();
  // Queues alerts for what has changed. Never waits for a delivery.
  void Observe();
  absl::StatusOr<std::string> MetricsText();

 private:
  absl::StatusOr<audit::Reader> LookLocked();
  // Notes how much log the mirrors' sources keep. It may take a few seconds.
  void AskSources();
  void Poll();
  void Send();
  void NoteWaiting(const absl::StatusOr<int>& waiting);

  Board& board_;
  std::mutex metrics_mutex_;  // held while a reader is opened, so that none is older than the last
  Metrics metrics_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> stop_ = false;
  int waiting_ = 0;
  bool news_ = false;  // more alerts wait than the sender knows of
  absl::Status trouble_;
  std::jthread poller_;
  std::jthread sender_;
};

}  // namespace windlass::server
