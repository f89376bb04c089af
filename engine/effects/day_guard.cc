#include "engine/effects/day_guard.h"

#include <absl/time/time.h>

#include <algorithm>
#include <iterator>

#include "base/log.h"
#include "engine/effects/bounds.h"
#include "plan/clearing.h"
#include "plan/sql_habits.h"
#include "replay/graph.h"

namespace windlass::engine {

bool DayGuard::IsMidnight(Time time) const {
  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(invocation_.context().plan.warehouse.timezone, &zone));
  const absl::Time moment = absl::FromUnixMicros(time);
  return absl::FromCivil(absl::ToCivilDay(moment, zone), zone) == moment;
}

// The step itself, or those that stage its window for it.
std::vector<const plan::Step*> DayGuard::Selectors(int index) {
  const plan::Plan& plan = invocation_.context().plan;
  if (plan::HabitsOf(plan, plan.steps[index]).binds_window) return {&plan.steps[index]};
  if (!staging_) staging_.emplace(plan, invocation_.state());
  std::vector<const plan::Step*> steps;
  for (const replay::Stage& source : staging_->RoleOf(index).sources) {
    if (!source.guessed) std::ranges::copy(Selectors(source.step), std::back_inserter(steps));
  }
  return steps;
}

DayGuard::Mismatch& DayGuard::MismatchOf(int index) {
  const auto [entry, is_new] = mismatches_.try_emplace(index);
  const plan::Plan& plan = invocation_.context().plan;
  if (!is_new || !plan::ClearingOf(plan, plan.steps[index]).by_day) return entry->second;
  for (const plan::Step* selector : Selectors(index)) {
    const plan::Selecting selecting = plan::SelectingOf(plan, *selector);
    entry->second.rounds = entry->second.rounds || selecting.from_begin;
    entry->second.unsure = entry->second.unsure || selecting.nested;
  }
  return entry->second;
}

bool DayGuard::ClearsDates(int index) {
  Mismatch& mismatch = MismatchOf(index);
  if (mismatch.dates) return *mismatch.dates;
  const Context& context = invocation_.context();
  const plan::Step& step = context.plan.steps[index];
  const auto selects_times = [&](const plan::Step* selector) {
    const plan::Traits traits = selector->traits();
    database::Connection* connection = &invocation_.warehouse();
    if (!traits.source.empty()) {
      // A source that is down fails the step itself.
      connection = invocation_.jobs()
                       .front()
                       .Source(context, std::string(traits.source), Watch{&context.world.stop})
                       .value_or(nullptr);
    }
    return connection != nullptr &&
           GrainOf(*connection, traits.source.empty() ? traits.scripts : traits.source_scripts,
                   context.plan.VarsOf(*selector)) == Grain::kTimes;
  };
  mismatch.dates =
      GrainOf(invocation_.warehouse(), step.clear, context.plan.VarsOf(step)) == Grain::kDates &&
      std::ranges::any_of(Selectors(index), selects_times);
  return *mismatch.dates;
}

absl::Status DayGuard::Check(int index, const replay::Goal& goal, Window window) {
  const plan::Plan& plan = invocation_.context().plan;
  const plan::Step& step = plan.steps[index];
  const Time watermark = replay::WatermarkOf(invocation_.state(), step);
  const bool restates = goal.kind == replay::Goal::Kind::kRestate;
  if (!restates) window.begin = watermark;
  if (window.empty()) return absl::OkStatus();
  const auto cuts_day = [&](Time begin) {
    return begin > step.start && !IsMidnight(begin - step.lookback);
  };
  Diagnostic message{
      .headline = fmt::format("`{}` can lose or double rows over {}", step.id,
                              FormatWindow({window.begin - step.lookback, window.end})),
      .place = fmt::format("{}:{}", plan.file, step.line),
      .next =
          "clear and select the same rows: by the time in both, or by whole days in both, as "
          "`>= date(:window_begin)` does;\nor keep every window to whole days, with `align = "
          "\"1d\"` and the same `timezone` for the plan and the warehouse"};
  bool certain = true;
  // A restate is stopped before its first window.
  const Window range = restates ? goal.range : window;
  const bool begins_inside = cuts_day(window.begin);
  const bool ends_inside = !IsMidnight(window.end) || !IsMidnight(range.end);
  if ((begins_inside || ends_inside) && MismatchOf(index).rounds) {
    message.cause =
        "its `clear` deletes whole days, and a window that begins inside a day loads "
        "only the rest of it again";
    certain = (begins_inside || restates) && !MismatchOf(index).unsure;
  } else if (restates || (step.lookback > 0 && watermark > step.start)) {
    const bool cut = cuts_day(range.begin) || (range.end < watermark && !IsMidnight(range.end));
    if (!cut || !ClearsDates(index)) return absl::OkStatus();
    message.cause =
        "its `clear` compares the window with a column of dates, so it deletes other "
        "rows than those that the step loads again";
  } else {
    return absl::OkStatus();
  }
  if (!certain) {
    if (warned_.insert(index).second) log::Warning("{}", message.Text());
    return absl::OkStatus();
  }
  message.safe = "that window was not loaded";
  return BadInput(message.Text());
}

absl::Status DayGuard::Before(const replay::Goal& goal, Window window,
                              const std::vector<std::string>& only) {
  if (goal.kind == replay::Goal::Kind::kPrepare || window.empty()) return absl::OkStatus();
  const std::set<std::string_view> named(only.begin(), only.end());
  const std::vector<plan::Step>& steps = invocation_.context().plan.steps;
  staging_.reset();
  for (int index = 0; index < std::ssize(steps); ++index) {
    const plan::Step& step = steps[index];
    if (step.enabled && step.has_watermark() && !step.clear.empty() &&
        (named.empty() || named.contains(step.id))) {
      WL_TRY(Check(index, goal, window));
    }
  }
  return absl::OkStatus();
}

}  // namespace windlass::engine
