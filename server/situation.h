// What the service knows and the journal does not.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/time.h"
#include "plan/plan.h"
#include "schemas/journal_generated.h"

namespace windlass::server {

struct Situation {
  std::shared_ptr<const plan::Plan> plan;  // the last good one; null in a report without a plan
  std::string plan_error;                  // why the plan on disk is not in force
  // This process's last run, if it failed: it may have failed before it could journal that.
  std::optional<schemas::RunT> own_failure;
  // Until then stale data is no news, since a first run is catching up.
  Time grace = 0;

  bool serving = false;
  std::string schedule;  // in words; empty if there is none
  Time next_run = kNever;
  bool backing_off = false;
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
