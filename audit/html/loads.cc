// The history, one load's timeline, and what went wrong in the past.
#include <absl/strings/str_join.h>

#include <ranges>

#include "audit/html/parts.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kAttemptsOfAStep = 10;

using AttemptsByStep = std::map<std::string_view, std::vector<const Attempt*>>;

// A load may wait for hours between a failure and its recovery. Its timeline leaves that out.
class Axis {
 public:
  Axis(const LoadDetail& detail, Time now) {
    for (const Attempt& attempt : detail.attempts) {
      const Time end = std::max(attempt.ended.value_or(now), attempt.started);
      if (busy_.empty() || attempt.started > busy_.back().end) {
        busy_.push_back({attempt.started, end});
      }
      busy_.back().end = std::max(busy_.back().end, end);
    }
    Duration worked = 0;
    for (const Window span : busy_) worked += span.end - span.begin;
    const Duration longest_pause = std::max<Duration>(worked / 10, kMillisecond);
    for (size_t i = 0; i < busy_.size(); ++i) {
      const Duration pause = i == 0 ? 0 : busy_[i].begin - busy_[i - 1].end;
      shortened_ = shortened_ || pause > 2 * longest_pause;
      offsets_.push_back(length_ + std::min(pause, longest_pause));
      length_ = offsets_.back() + busy_[i].end - busy_[i].begin;
    }
  }

  // For a time at which some attempt ran.
  Duration Place(Time time) const {
    const auto after = std::ranges::upper_bound(busy_, time, {}, &Window::begin);
    if (after == busy_.begin()) return 0;
    const auto index = after - busy_.begin() - 1;
    return offsets_[index] + time - busy_[index].begin;
  }
  Duration length() const { return length_; }
  bool shortened() const { return shortened_; }
  Window whole() const {
    return busy_.empty() ? Window{} : Window{busy_[0].begin, busy_.back().end};
  }

 private:
  std::vector<Window> busy_;
  std::vector<Duration> offsets_;
  Duration length_ = 0;
  bool shortened_ = false;
};

std::string Deed(const OperatorAction& action) {
  constexpr size_t kNamed = 3;
  std::string deed = action.action;
  if (action.steps.size() > kNamed) {
    deed += " of " + Counted(std::ssize(action.steps), "step");
  } else if (!action.steps.empty()) {
    deed += " " + absl::StrJoin(action.steps, ", ");
  }
  return action.applied.value_or(true) ? deed : deed + " (not applied)";
}

List LoadFacts(const LoadDetail& detail, Time now) {
  const replay::Load& load = detail.load;
  List facts;
  if (const Window window{load.window_begin, load.window_end}; !window.empty()) {
    facts.push_back(Fact(
        "Window", fmt::format("{} ({})", Span(window), FormatDuration(window.end - window.begin))));
  }
  facts.push_back(Fact("Started", Moment(load.started)));
  facts.push_back(Fact(load.ended == 0 ? "So far" : "Took", FormatDuration(LengthOf(load, now))));
  if (load.recoveries > 0) facts.push_back(Fact("Recoveries", Count(load.recoveries)));
  if (!load.note.empty()) facts.push_back(Fact("Note", load.note));
  for (const OperatorAction& action : detail.actions) {
    facts.push_back(
        Fact("Operator",
             fmt::format("{}, by {} at {}{}{}", Deed(action), Who(action.user, action.host),
                         Moment(action.time), action.reason.empty() ? "" : ": ", action.reason)));
  }
  return facts;
}

Data Neighbours(const Visit& visit, std::int64_t number) {
  List links;
  const auto add = [&](const char* name, std::int64_t other) {
    if (!visit.live || other < 1 || !FindLoad(visit.reader, other).ok()) return;
    links.emplace_back(Object{{"name", name}, {"href", fmt::format("load?n={}", other)}});
  };
  add("Previous load", number - 1);
  add("Next load", number + 1);
  return Data("pager", Object{{"text", ""}, {"links", links}});
}

Object TimelineValues(const Visit& visit, const LoadDetail& detail) {
  AttemptsByStep by_step;
  for (const Attempt& attempt : detail.attempts) by_step[attempt.step].push_back(&attempt);
  std::vector<const StepResult*> kept;
  for (const StepResult& step : detail.steps) {
    const bool idle = step.state == replay::StepStatus::Completed && step.attempts == 0;
    if ((!idle || step.unverified) && Keeps(visit, step.id, replay::Name(step.state))) {
      kept.push_back(&step);
    }
  }
  const Axis axis(detail, visit.now);
  std::string remark = kept.empty() ? "No step matches, or none had anything to do. " : "";
  if (axis.shortened()) remark += "Long waits between attempts are drawn short. ";
  bool cut = false;
  List lanes;
  List attempts;
  for (const StepResult* step : PageOf(visit, kept)) {
    const std::span<const Attempt*> all(by_step[step->id]);
    cut = cut || all.size() > kAttemptsOfAStep;
    List bars;
    for (const Attempt* attempt : all.last(std::min(all.size(), kAttemptsOfAStep))) {
      const Object values = AttemptValues(*attempt, detail.load.number);
      const Duration length = attempt->ended.value_or(visit.now) - attempt->started;
      bars.emplace_back(Object{{"state", values.at("state")},
                               {"anchor", values.at("anchor")},
                               {"tip", values.at("state_name").string_value() + ": " +
                                           values.at("summary").string_value()},
                               {"left", Share(axis.Place(attempt->started), axis.length())},
                               {"width", Share(length, axis.length())}});
      attempts.emplace_back(values);
    }
    const std::string_view state = StateIn(detail.load, *step);
    lanes.emplace_back(Merged(StepValues(step->id, state),
                              {{"bars", bars},
                               {"summary", state == "completed" || state == "retried"
                                               ? Effort(state, step->duration, step->rows)
                                               : StateName(state)}}));
  }
  if (cut) {
    remark +=
        fmt::format("Of each step, the last {} attempts are shown; `windlass show {}` has all.",
                    kAttemptsOfAStep, detail.load.number);
  }
  const Window whole = axis.whole();
  return {{"drawn", !lanes.empty()},
          {"lanes", lanes},
          {"attempts", attempts},
          {"axis_begin", whole.empty() ? "" : Moment(whole.begin)},
          {"axis_end", whole.empty() ? "" : "+" + FormatDuration(whole.end - whole.begin)},
          {"remark", remark},
          {"filter", FilterBox(visit, detail.load.number)},
          {"pager", StepPager(visit, kept.size(), fmt::format("load?n={}&", detail.load.number))}};
}

// The newest failed attempts, and whether there are older ones.
absl::StatusOr<bool> FindFailures(const Visit& visit, List& found) {
  // Among older loads, only those that stopped are opened; the rest can have only retries.
  constexpr std::int64_t kReadWhole = 2000;
  const std::int64_t older = visit.reader.state().highest_load - kReadWhole;
  for (Page page{.limit = 1000};;) {
    WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, page));
    for (const replay::Load& load : std::views::reverse(history.loads)) {
      const bool smooth = load.state == replay::LoadStatus::Completed && load.recoveries == 0;
      if (smooth && load.number <= older) continue;
      WL_ASSIGN(const LoadDetail detail, ReadLoad(visit.reader, load, Depth::kAttempts));
      for (const Attempt& attempt : std::views::reverse(detail.attempts)) {
        if (attempt.outcome == Outcome::kCompleted || attempt.outcome == Outcome::kRunning)
          continue;
        if (found.size() == RowsShown(visit)) return true;
        Object values = AttemptValues(attempt, load.number);
        values["anchor"] = Data("past-" + values["anchor"].string_value());
        found.emplace_back(values);
      }
    }
    if (!history.more) return false;
    page.before = history.loads.front().number;
  }
}

}  // namespace

absl::StatusOr<std::string> Loads(const Visit& visit) {
  WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, {RowsShown(visit), visit.before}));
  List loads;
  for (const replay::Load& load : std::views::reverse(history.loads)) {
    loads.emplace_back(LoadValues(load, visit.now));
  }
  return RenderFor(
      visit, "loads",
      {{"loads", loads}, {"pager", LoadPager(visit, history, RowsShown(visit), "loads?")}});
}

absl::StatusOr<std::string> Load(const Visit& visit, std::int64_t number) {
  const auto load = FindLoad(visit.reader, number);
  if (ExitCode(load.status()) == 2) return absl::NotFoundError(load.status().message());
  WL_TRY(load.status());
  WL_ASSIGN(const LoadDetail detail, ReadLoad(visit.reader, *load));
  Object values = Merged(LoadValues(*load, visit.now), TimelineValues(visit, detail));
  values.emplace("facts", LoadFacts(detail, visit.now));
  values.emplace("neighbours", Neighbours(visit, number));
  return RenderFor(visit, "load", std::move(values));
}

absl::StatusOr<std::string> Past(const Visit& visit) {
  List attempts;
  WL_ASSIGN(const bool more_failures, FindFailures(visit, attempts));
  WL_ASSIGN(const auto actions, ReadActions(visit.reader, {}, RowsShown(visit) + 1));
  List commands;
  for (const OperatorAction& action : std::views::reverse(actions)) {
    if (commands.size() == RowsShown(visit)) break;
    commands.emplace_back(Object{
        {"when", Moment(action.time)},
        {"what", Deed(action) + (action.load == 0 ? "" : fmt::format(", load {}", action.load))},
        {"who", Who(action.user, action.host)},
        {"reason", action.reason}});
  }
  const auto older = [](bool more) { return more ? "Older ones are in `windlass events`." : ""; };
  return RenderFor(visit, "past",
                   {{"attempts", attempts},
                    {"remark", older(more_failures)},
                    {"commanded", !commands.empty()},
                    {"commands", commands},
                    {"older_commands", older(actions.size() > commands.size())}});
}

}  // namespace windlass::audit::html
