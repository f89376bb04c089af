// What the service knows and the journal does not.
#pragma once

#include <mutex>

#include "audit/assessment.h"
#include "base/time.h"

namespace windlass::server {

struct Situation : audit::Circumstances {
  // Until then stale data is no news, since a first run is catching up.
  Time grace = 0;
  int alerts_waiting = 0;
};

// The situation that the service's threads share.
class Board {
 public:
  Situation Get() const {
    const std::lock_guard lock(mutex_);
    return situation_;
  }

  template <typename Change>
  void Edit(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(situation_);
  }

 private:
  mutable std::mutex mutex_;
  Situation situation_;
};

}  // namespace windlass::server
