#include "engine/run/progress.h"

#include <algorithm>

#include "base/log.h"
#include "base/words.h"

namespace windlass::engine {

void RunProgress::BeginLoad(Window window, std::optional<Time> target) {
  constexpr int kManyWindows = 10;
  window_ = window;
  if (!target || window.end <= window.begin) return;
  if (!long_catch_up_ && (*target - window.end) / (window.end - window.begin) > kManyWindows) {
    long_catch_up_ = true;
    catch_up_.begin = window.begin;
    catch_up_began_ = SteadyTime();
  }
  catch_up_.end = *target;
}

void RunProgress::AddStep(const std::string& id, const Effort& effort) {
  ++steps_;
  rows_ += effort.rows;
  if (effort.time <= slowest_time_) return;
  slowest_ = id;
  slowest_time_ = effort.time;
}

std::string RunProgress::EndLoad() {
  ++loads_;
  const Window before = covered_.value_or(window_);
  covered_ = Window{std::min(before.begin, window_.begin), std::max(before.end, window_.end)};
  if (!long_catch_up_ || window_.end <= catch_up_.begin || window_.end >= catch_up_.end) return "";
  const double done = static_cast<double>(window_.end - catch_up_.begin) /
                      static_cast<double>(catch_up_.end - catch_up_.begin);
  const double left = static_cast<double>(SteadyTime() - catch_up_began_) * (1 - done) / done;
  return fmt::format("; {}% caught up, about {} left", static_cast<int>(100 * done),
                     FormatDuration(static_cast<Duration>(left)));
}

void RunProgress::LogSummary() const {
  if (steps_ == 0) return;
  log::Info("Summary: {} and {} in {}{}", Counted(steps_, "step"),
            Counted(loads_, "completed load"), FormatDuration(SteadyTime() - began_),
            covered_ && covered_->begin < covered_->end ? ", over " + FormatWindow(*covered_) : "");
  if (const std::string rows = rows_.Text(); !rows.empty()) log::Info("  in all: {}", rows);
  if (steps_ > 1) log::Info("  slowest: {}, {}", slowest_, FormatDuration(slowest_time_));
}

}  // namespace windlass::engine
