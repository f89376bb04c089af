// When the service runs next. Pure: every time is passed in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "plan/cron.h"
#include "plan/plan.h"

namespace windlass::server {

class Schedule {
 public:
  static constexpr Duration kLongestBackOff = kMinute;

  enum class Outcome : std::uint8_t {
    kSettled,      // it completed, or failed in a way that waiting does not mend
    kUnreachable,  // a database is down
    kLocked,       // another windlass was at work
  };

  // `caught_up` is when the last run ended, if it succeeded and no load is unfinished. The first
  // run is due at once, unless a cron expression has had no tick since then.
  Schedule(const plan::Plan& plan, Time now, std::optional<Time> caught_up);

  // Takes an edited plan's schedule. A run that is owed stays so.
  void Change(const plan::Plan& plan, Time now);

  // Makes a run due now, also where there is no schedule.
  void Ask() { retry_ = 0; }
  // Makes a run due now, if there is a schedule.
  void Hasten();

  // The time of the next run, or kNever. A clock that was set back delays no run.
  Time Next(Time now);

  // The ticks up to `now` merge into the run that begins.
  void Begin(Time now);
  void End(Time now, Outcome outcome);

  bool backing_off() const { return back_off_ != 0; }
  // "every 5m", "cron 0 2 * * *", or empty.
  std::string Text() const;

 private:
  Time TickAfter(Time time) const;

  std::optional<Duration> every_;
  std::optional<plan::Cron> cron_;
  std::string zone_;
  Time tick_ = kNever;
  std::optional<Time> retry_;  // stands in for the tick
  Duration back_off_ = 0;
};

}  // namespace windlass::server
