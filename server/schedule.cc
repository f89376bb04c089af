#include "server/schedule.h"

#include <algorithm>

#include "plan/service.h"

namespace windlass::server {

Schedule::Schedule(const plan::Plan& plan, Time now, std::optional<Time> caught_up) {
  Change(plan, now);
  if (!cron_ || !caught_up || TickAfter(*caught_up) <= now) Hasten();
}

void Schedule::Change(const plan::Plan& plan, Time now) {
  const plan::Service& service = *plan.service;
  const auto text = [](const std::optional<plan::Cron>& cron) { return cron ? cron->text() : ""; };
  if (every_ == service.every && text(cron_) == text(service.cron) && zone_ == plan.timezone) {
    return;
  }
  every_ = service.every;
  cron_ = service.cron;
  zone_ = plan.timezone;
  if (tick_ > now || (!every_ && !cron_)) tick_ = TickAfter(now);
}

void Schedule::Hasten() {
  if (every_ || cron_) Ask();
}

Time Schedule::Next(Time now) {
  tick_ = std::min(tick_, TickAfter(now));
  if (retry_) retry_ = std::min(*retry_, now + kLongestBackOff);
  return retry_.value_or(tick_);
}

void Schedule::Begin(Time now) {
  retry_.reset();
  if (tick_ > now) return;
  // `every` keeps its beat, so that the runs do not drift.
  tick_ = every_ ? now + *every_ - (now - tick_) % *every_ : TickAfter(now);
}

void Schedule::End(Time now, Outcome outcome) {
  const Duration shortest = std::min(every_.value_or(kSecond), kSecond);
  const bool unreachable = outcome == Outcome::kUnreachable && tick_ != kNever;
  if (outcome != Outcome::kLocked) {
    back_off_ = unreachable ? std::clamp(2 * back_off_, shortest, kLongestBackOff) : 0;
  }
  if (retry_) return;  // asked for during the run
  if (unreachable) retry_ = now + back_off_;
  if (outcome == Outcome::kLocked) retry_ = now + shortest;
}

std::string Schedule::Text() const {
  if (every_) return "every " + FormatDuration(*every_);
  return cron_ ? fmt::format("cron {} ({})", cron_->text(), zone_) : "";
}

Time Schedule::TickAfter(Time time) const {
  if (every_) return time + *every_;
  return cron_ ? cron_->Next(time, zone_) : kNever;
}

}  // namespace windlass::server
