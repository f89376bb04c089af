// The history, one load's timeline, and what went wrong in the past.
#include <absl/strings/str_join.h>

#include <array>
#include <ranges>

#include "audit/html/parts.h"
#include "audit/html/trends.h"
#include "base/hint.h"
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

std::string WhoAndWhy(const OperatorAction& action) {
  return fmt::format(", by {} at {}{}{}", Who(action.user, action.host), Moment(action.time),
                     action.reason.empty() ? "" : ": ", action.reason);
}

absl::StatusOr<List> LoadFacts(const Visit& visit, const LoadDetail& detail) {
  const replay::Load& load = detail.load;
  List facts;
  if (const Window window{load.window_begin, load.window_end}; !window.empty()) {
    facts.push_back(Fact(
        "Window", fmt::format("{} ({})", Span(window), FormatDuration(window.end - window.begin))));
  }
  facts.push_back(Fact("Started", Moment(load.started)));
  WL_ASSIGN(const Duration length, LengthOf(visit, load));
  facts.push_back(Fact(load.ended == 0 ? "So far" : "Took", FormatDuration(length)));
  if (HasWaited(load)) {
    const Duration whole = (load.ended != 0 ? load.ended : visit.now) - load.started;
    facts.push_back(Fact("Waited", FormatDuration(std::max<Duration>(whole - length, 0)) +
                                       ", for a recovery or an operator"));
  }
  if (load.recoveries > 0) facts.push_back(Fact("Recoveries", Count(load.recoveries)));
  if (!load.note.empty()) facts.push_back(Fact("Note", load.note));
  for (const OperatorAction& action : detail.actions) {
    facts.push_back(Fact("Operator", Deed(action) + WhoAndWhy(action)));
  }
  return facts;
}

absl::StatusOr<List> RestatedValues(const Visit& visit, const replay::Load& load) {
  WL_ASSIGN(const std::vector<Restatement> restated, ReadRestatements(visit.reader, load));
  List rows;
  for (const auto& [number, window, steps, action] :
       std::span(restated).last(std::min(restated.size(), RowsShown(visit)))) {
    rows.emplace_back(
        Object{{"number", std::to_string(number)},
               {"text", fmt::format("{}, {}{}", Deed({.action = ":", .steps = steps}), Span(window),
                                    action.user.empty() ? "" : WhoAndWhy(action))}});
  }
  return rows;
}

// The newest page of the loads in the visit's state.
absl::StatusOr<History> LoadsInState(const Visit& visit) {
  const Page page{RowsShown(visit), visit.before};
  if (visit.state.empty()) return ReadHistory(visit.reader, {}, page);
  if (visit.state == "completed") return ReadHistory(visit.reader, {.states = {visit.state}}, page);
  WL_ASSIGN(const auto closed, visit.results.Unusual(visit.reader, visit.state));
  std::vector<std::int64_t> numbers(closed.begin(), closed.end());
  const replay::Load* open = visit.reader.state().unfinished();
  if (open != nullptr && replay::Name(open->state) == visit.state) numbers.push_back(open->number);
  History history;
  for (const std::int64_t number : std::views::reverse(numbers)) {
    if (number >= page.before) continue;
    WL_ASSIGN(std::optional<replay::Load> load, LoadUpTo(visit.reader, number));
    history.more = load && history.loads.size() == page.limit;
    if (!load || history.more) break;
    history.loads.push_back(*std::move(load));
  }
  std::ranges::reverse(history.loads);
  return history;
}

// The number below which the loads up to the visit's date lie.
absl::StatusOr<std::int64_t> BeforeDate(const Visit& visit) {
  const std::optional<Time> time = ParseTime(visit.date);
  if (!time) {
    return BadInput(
        fmt::format("`{}` is not a date; write it as 2005-05-25 or 2005-05-25 10:00", visit.date));
  }
  const Time end = *time + (visit.date.find(':') == std::string::npos ? kDay : 1);
  WL_ASSIGN(const std::int64_t last,
            (visit.by_data ? LastLoadOfDataBefore : LastLoadStartedBefore)(visit.reader, end));
  return last + 1;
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

absl::StatusOr<Object> TimelineValues(const Visit& visit, const LoadDetail& detail) {
  AttemptsByStep by_step;
  for (const Attempt& attempt : detail.attempts) by_step[attempt.step].push_back(&attempt);
  std::vector<const StepResult*> kept;
  for (const StepResult& step : detail.steps) {
    const bool idle = step.state == replay::StepStatus::Completed && step.attempts == 0;
    if ((!idle || step.unverified) && (Keeps(visit, step.id, replay::Name(step.state)) ||
                                       Keeps(visit, step.id, StateIn(detail.load, step)))) {
      kept.push_back(&step);
    }
  }
  if (visit.by_time) {
    std::ranges::stable_sort(kept, std::greater(), [&](const StepResult* step) {
      const bool running = step->state == replay::StepStatus::Running && step->attempts > 0;
      return step->duration + (running ? visit.now - by_step[step->id].back()->started : 0);
    });
  }
  const Axis axis(detail, visit.now);
  Trends trends(visit, detail.load.number);
  std::string remark = kept.empty() ? "No step matches, or none had anything to do. " : "";
  if (axis.shortened()) remark += "Long waits between attempts are drawn short. ";
  bool cut = false;
  List lanes;
  List attempts;
  for (const StepResult* step : PageOf(visit, kept)) {
    std::vector<const Attempt*>& shown = by_step[step->id];
    if (shown.size() > kAttemptsOfAStep + 1) {
      cut = true;
      shown.erase(shown.begin() + 1, shown.end() - kAttemptsOfAStep);
    }
    List bars;
    for (const Attempt* attempt : shown) {
      const Object values = AttemptValues(*attempt, detail.load);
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
    const bool ran = state == "completed" || state == "retried";
    WL_ASSIGN(const std::string slower, trends.Of(step->id, ran ? step->last_duration : 0));
    std::string summary = ran ? "" : StateName(state);
    if (step->duration > 0 || ran) {
      summary += (ran ? "" : " · ") + Effort(step->duration, step->counts.total());
    }
    lanes.emplace_back(Merged(StepValues(step->id, state),
                              {{"bars", bars}, {"summary", summary}, {"slower", slower}}));
  }
  if (cut) {
    remark +=
        fmt::format("Of each step, the first attempt and the last {} are shown; `{}` has all.",
                    kAttemptsOfAStep, Hint({"show", std::to_string(detail.load.number)}));
  }
  const Window whole = axis.whole();
  return Object{
      {"drawn", !lanes.empty()},
      {"lanes", lanes},
      {"attempts", attempts},
      {"axis_begin", whole.empty() ? "" : Moment(whole.begin)},
      {"axis_end", whole.empty() ? "" : "+" + FormatDuration(whole.end - whole.begin)},
      {"remark", Remark(remark)},
      {"sort_name", visit.by_time ? "Sort by running order" : "Sort by time"},
      {"sort_href", fmt::format("load?n={}{}{}", detail.load.number,
                                visit.filter.empty() ? "" : "&q=" + Encoded(visit.filter),
                                visit.by_time ? "" : "&sort=time")},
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
        Object values = AttemptValues(attempt, load);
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
  constexpr std::array kStates = {"completed",   "recovered", "failed",
                                  "interrupted", "discarded", "running"};
  if (!visit.state.empty() && std::ranges::find(kStates, visit.state) == kStates.end()) {
    return BadInput(fmt::format("`state` is one of {}", absl::StrJoin(kStates, ", ")));
  }
  List states;
  for (const char* state : kStates) {
    states.emplace_back(Object{{"name", state}, {"chosen", visit.state == state}});
  }
  Visit dated = visit;
  if (!visit.date.empty()) {
    WL_ASSIGN(dated.before, BeforeDate(visit));
  }
  WL_ASSIGN(const History history, LoadsInState(dated));
  List loads;
  for (const replay::Load& load : std::views::reverse(history.loads)) {
    WL_ASSIGN(const Duration length, LengthOf(visit, load));
    loads.emplace_back(Merged(LoadValues(load), {{"took", FormatDuration(length)}}));
  }
  WL_ASSIGN(const Data pager, LoadPager(dated, history, RowsShown(visit), "loads?"));
  return RenderFor(visit, "loads",
                   {{"loads", loads},
                    {"pager", pager},
                    {"date", visit.date},
                    {"by_data", visit.by_data},
                    {"states", states},
                    {"narrowed", visit.reader.state().load.has_value()}});
}

absl::StatusOr<std::string> Load(const Visit& visit, std::int64_t number) {
  const auto load = FindLoad(visit.reader, number);
  if (ExitCode(load.status()) == 2) return absl::NotFoundError(load.status().message());
  WL_TRY(load.status());
  WL_ASSIGN(const LoadDetail detail, ReadLoad(visit.reader, *load));
  WL_ASSIGN(Object values, TimelineValues(visit, detail));
  WL_ASSIGN(const List facts, LoadFacts(visit, detail));
  WL_ASSIGN(const List restated, RestatedValues(visit, *load));
  values = Merged(Merged(LoadValues(*load), std::move(values)),
                  {{"facts", facts}, {"restated", restated}});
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
  const auto older = [](bool more) {
    return Remark(more ? "Older ones are in `windlass events`." : "");
  };
  return RenderFor(visit, "past",
                   {{"attempts", attempts},
                    {"remark", older(more_failures)},
                    {"commanded", !commands.empty()},
                    {"commands", commands},
                    {"older_commands", older(actions.size() > commands.size())}});
}

}  // namespace windlass::audit::html
