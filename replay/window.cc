#include "replay/window.h"

#include <absl/time/time.h>

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace windlass::replay {
namespace {

// The plan's reader has loaded every zone, and Abseil keeps them.
absl::TimeZone Zone(const std::string& name) {
  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(name, &zone));
  return zone;
}

std::int64_t Remainder(std::int64_t value, std::int64_t divisor) {
  return (value % divisor + divisor) % divisor;
}

Time RoundDown(Time time, Duration align, const absl::TimeZone& zone) {
  const absl::TimeZone::CivilInfo local = zone.At(absl::FromUnixMicros(time));
  if (align % kDay != 0) return time - Remainder(time + local.offset * kSecond, align);
  absl::CivilDay day(local.cs);
  day -= Remainder(day - absl::CivilDay(1970, 1, 1), align / kDay);
  return absl::ToUnixMicros(absl::FromCivil(day, zone));
}

Time LongestEnd(const plan::Plan& plan, Time begin) {
  if (!plan.max_window) return kNever;
  if (plan.align % kDay != 0 || *plan.max_window % kDay != 0) return begin + *plan.max_window;
  // Whole days stay whole across a clock change.
  const absl::TimeZone zone = Zone(plan.timezone);
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixMicros(begin), zone);
  const Time end = absl::ToUnixMicros(absl::FromCivil(day + *plan.max_window / kDay, zone));
  return end > begin ? end : begin + *plan.max_window;
}

std::optional<Window> RepeatedSpanIn(const std::string& name, Time time) {
  if (name == "UTC") return std::nullopt;
  const absl::TimeZone zone = Zone(name);
  const absl::TimeZone::TimeInfo info = zone.At(zone.At(absl::FromUnixMicros(time)).cs);
  if (info.kind != absl::TimeZone::TimeInfo::REPEATED) return std::nullopt;
  const Duration length = absl::ToInt64Microseconds(info.post - info.pre);
  const Time change = absl::ToUnixMicros(info.trans);
  if (time == change - length) return std::nullopt;
  return Window{change - length, change + length};
}

}  // namespace

Time Target(const plan::Plan& plan, Time safe, std::optional<Time> until) {
  return RoundDown(std::min(safe - plan.lag, until.value_or(kNever)), plan.align,
                   Zone(plan.timezone));
}

Window Widened(const plan::Plan& plan, Window range) {
  const absl::TimeZone zone = Zone(plan.timezone);
  Window wide{RoundDown(range.begin, plan.align, zone), RoundDown(range.end, plan.align, zone)};
  // Days differ in length, so it aims at the middle of the next span.
  if (wide.end < range.end) {
    wide.end = RoundDown(wide.end + plan.align + plan.align / 2, plan.align, zone);
  }
  wide = {std::min(wide.begin, range.begin), std::max(wide.end, range.end)};
  while (const auto span = RepeatedSpan(plan, wide.begin)) wide.begin = span->begin;
  while (const auto span = RepeatedSpan(plan, wide.end)) wide.end = span->end;
  return wide;
}

std::optional<schemas::HeldBackT> HoldBack(const plan::Plan& plan, Time run_start,
                                           std::optional<Time> until, Time transaction_start) {
  schemas::HeldBackT event;
  event.start = transaction_start;
  event.window_end = Target(plan, std::min(run_start, transaction_start), until);
  if (event.window_end == Target(plan, run_start, until)) return std::nullopt;
  event.too_long = run_start - transaction_start > plan.max_hold_back;
  return event;
}

std::optional<Window> RepeatedSpan(const plan::Plan& plan, Time time) {
  if (auto span = RepeatedSpanIn(plan.warehouse.timezone, time)) return span;
  for (const auto& [name, source] : plan.sources) {
    if (auto span = RepeatedSpanIn(source.timezone, time)) return span;
  }
  return std::nullopt;
}

Time LastBoundary(const schemas::PlannedStepT& step, Time time) {
  if (step.align == 0) return time;
  // A journal may name a zone that this machine lacks, and then this is UTC.
  absl::TimeZone zone;
  absl::LoadTimeZone(step.zone, &zone);
  // Across a clock change, the first rounding may land beside a boundary.
  for (Time before = kNever; std::exchange(before, time) != time;) {
    time = std::min(time, RoundDown(time, step.align, zone));
  }
  return time;
}

Time LastBoundary(const plan::Plan& plan, Pace pace, Time time) {
  for (Time before = kNever; std::exchange(before, time) != time;) {
    for (const auto* step : pace) time = OutOfRepeatedHour(plan, LastBoundary(*step, time));
  }
  return time;
}

Time PacedEnd(const plan::Plan& plan, Pace pace, Time begin, Time level, Time limit) {
  const Time end = LoadEnd(plan, begin, level, limit);
  if (pace.empty()) return end > begin ? end : limit;
  const Duration stride = std::max<Duration>(pace.front()->align / 2, 1);
  for (Time time = end; time < limit; time += stride) {
    if (const Time boundary = LastBoundary(plan, pace, time); boundary > begin) return boundary;
  }
  return limit;
}

Time OutOfRepeatedHour(const plan::Plan& plan, Time time) {
  // Two zones' repeated hours may overlap.
  while (const auto span = RepeatedSpan(plan, time)) time = span->begin;
  return time;
}

Time LoadEnd(const plan::Plan& plan, Time begin, Time level, Time limit) {
  const Time wanted = std::min({limit, level, LongestEnd(plan, begin)});
  if (wanted <= begin) return begin;
  Time end = OutOfRepeatedHour(plan, wanted);
  if (end > begin) return end;
  end = wanted;
  while (const auto span = RepeatedSpan(plan, end)) end = span->end;
  return end <= limit ? end : begin;
}

}  // namespace windlass::replay
