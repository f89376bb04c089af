// How long-running work learns that it must stop.
#pragma once

#include <atomic>

#include "base/status.h"
#include "base/time.h"

namespace windlass {

// Whoever waits or computes for long calls Check at least every kInterval.
struct Watch {
  static constexpr Duration kInterval = 50 * kMillisecond;

  const std::atomic<bool>* stop = nullptr;  // set by SIGINT and SIGTERM
  Time deadline = kNever;                   // by SteadyTime
  Duration grace = 0;                       // how long the work goes on after a signal
  mutable Time stop_seen = 0;

  // For work that records what is done, which a signal should end only if it is stuck.
  static Watch Patient(const std::atomic<bool>& stop) {
    return {.stop = &stop, .grace = 5 * kSecond};
  }

  // kCancelled after a signal; kDeadlineExceeded, with the code "timeout", past the deadline.
  absl::Status Check() const {
    if (stop != nullptr && stop->load()) {
      if (grace > 0 && stop_seen == 0) stop_seen = SteadyTime();
      if (SteadyTime() - stop_seen >= grace) return absl::CancelledError("stopped by a signal");
    }
    if (deadline != kNever && SteadyTime() >= deadline) {
      return With(absl::DeadlineExceededError("the step ran past its `timeout`"), Detail::kCode,
                  "timeout");
    }
    return absl::OkStatus();
  }
};

}  // namespace windlass
