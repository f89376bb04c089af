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

  // kCancelled after a signal; kDeadlineExceeded, with the code "timeout", past the deadline.
  absl::Status Check() const {
    if (stop != nullptr && stop->load()) return absl::CancelledError("stopped by a signal");
    if (deadline != kNever && SteadyTime() >= deadline) {
      return With(absl::DeadlineExceededError("the step ran past its `timeout`"), Detail::kCode,
                  "timeout");
    }
    return absl::OkStatus();
  }
};

}  // namespace windlass
