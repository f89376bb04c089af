// How far a run has come, in words for its log: while it catches up, and when it ends.
#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "replay/row_counts.h"

namespace windlass::engine {

// What a completed attempt did.
struct Effort {
  replay::RowCounts rows;
  Duration time = 0;
};

class RunProgress {
 public:
  // A load over `window` is opened or resumed, on the way to `target`.
  void BeginLoad(Window window, std::optional<Time> target);
  void AddStep(const std::string& id, const Effort& effort);
  // The load is complete. Returns "; 12% caught up, about 3m left" in a long catch-up, or nothing.
  std::string EndLoad();

  // Whether so many windows were left that a line for each step would bury the rest.
  bool long_catch_up() const { return long_catch_up_; }

  // Logs nothing if no step was completed.
  void LogSummary() const;

 private:
  Time began_ = SteadyTime();
  Window window_;
  bool long_catch_up_ = false;
  Window catch_up_;                // from its first window to the target
  Time catch_up_began_ = 0;        // by SteadyTime
  std::optional<Window> covered_;  // by the complete loads
  int loads_ = 0;
  int steps_ = 0;
  replay::RowCounts rows_;
  std::string slowest_;
  Duration slowest_time_ = -1;
};

}  // namespace windlass::engine
