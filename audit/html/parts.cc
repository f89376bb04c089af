#include "audit/html/parts.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "audit/bound.h"
#include "base/hint.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr std::int64_t kNewest = std::numeric_limits<std::int64_t>::max();
constexpr size_t kSequencesShown = 100;

Data Link(std::string_view name, const Visit& visit, const std::string& base, std::int64_t from,
          std::int64_t before) {
  std::string href = base;
  if (!visit.filter.empty()) href += fmt::format("q={}&", Encoded(visit.filter));
  if (!visit.state.empty()) href += fmt::format("state={}&", Encoded(visit.state));
  if (visit.by_time) href += "sort=time&";
  if (visit.whole) href += "all=1&";
  if (from > 0) href += fmt::format("from={}&", from);
  if (before != kNewest) href += fmt::format("before={}&", before);
  href.pop_back();
  return Object{{"name", std::string(name)}, {"href", href}};
}

Data SequenceValues(const Sequence& sequence) {
  std::string heading = fmt::format("Sequence {}", sequence.number);
  for (const std::string& part :
       {sequence.place, FormatDuration(sequence.duration), sequence.counts.Text(), sequence.note}) {
    if (!part.empty()) heading += " · " + part;
  }
  return Object{{"heading", heading}, {"sql", sequence.sql}};
}

}  // namespace

absl::StatusOr<std::string> RenderFor(const Visit& visit, std::string_view name, Object values) {
  return Render(name,
                Merged(std::move(values), {{"live", visit.live}, {"may_act", visit.may_act}}));
}

bool Keeps(const Visit& visit, std::string_view id, std::string_view state) {
  const std::string wanted = absl::AsciiStrToLower(absl::StripAsciiWhitespace(visit.filter));
  // A whole id is a link's way to one step, so "fact/s1" leaves "fact/s10" out.
  if (visit.reader.state().Find(visit.filter) != nullptr) return id == visit.filter;
  return wanted == state || wanted == StateName(state) ||
         absl::AsciiStrToLower(ToAbsl(id)).find(wanted) != std::string::npos;
}

Data StepPager(const Visit& visit, size_t kept, const std::string& base, std::string_view noun) {
  const auto size = static_cast<std::int64_t>(StepsShown(visit));
  const auto count = static_cast<std::int64_t>(kept);
  const std::int64_t from = std::min(visit.from, count);
  const std::int64_t to = std::min(from + size, count);
  if (from == 0 && to == count) return false;
  List links;
  if (from > 0)
    links.push_back(
        Link(fmt::format("Previous {}s", noun), visit, base, from - size, visit.before));
  if (visit.live && to < count)
    links.push_back(Link(fmt::format("Next {}s", noun), visit, base, to, visit.before));
  return Object{{"text", fmt::format("{}–{} of {}", Count(std::min(from + 1, to)), Count(to),
                                     Counted(count, noun))},
                {"links", links}};
}

absl::StatusOr<Data> LoadPager(const Visit& visit, const History& history, size_t size,
                               const std::string& base) {
  const std::int64_t newest = visit.reader.state().highest_load;
  std::string pruning;
  if (!history.more) {
    WL_ASSIGN(pruning, DescribePruning(visit.reader));
  }
  if (!history.more && visit.before > newest && pruning.empty()) return Data(false);
  List links;
  if (visit.before <= newest) {
    links.push_back(Link("Newest", visit, base, visit.from, kNewest));
    const std::int64_t newer = visit.before + static_cast<std::int64_t>(size);
    if (newer <= newest && visit.state.empty())
      links.push_back(Link("Newer", visit, base, visit.from, newer));
  }
  if (visit.live && history.more) {
    links.push_back(Link("Older", visit, base, visit.from, history.loads.front().number));
  }
  const std::string range = history.loads.empty()
                                ? std::string()
                                : fmt::format(" Loads {}–{} of {}", history.loads.front().number,
                                              history.loads.back().number, newest);
  return Data(Object{{"text", pruning + range}, {"links", links}});
}

Data FilterBox(const Visit& visit, std::int64_t load) {
  if (!visit.live) return false;
  List kept;
  if (load != 0) kept.emplace_back(Object{{"name", "n"}, {"value", std::to_string(load)}});
  if (visit.by_time) kept.emplace_back(Object{{"name", "sort"}, {"value", "time"}});
  if (visit.before != kNewest) {
    kept.emplace_back(Object{{"name", "before"}, {"value", std::to_string(visit.before)}});
  }
  return Object{{"text", visit.filter}, {"kept", kept}};
}

Object StepValues(std::string_view id, std::string_view state) {
  return {{"id", std::string(id)},
          {"key", Encoded(id)},
          {"state", std::string(state)},
          {"state_name", StateName(state)}};
}

absl::StatusOr<Duration> LengthOf(const Visit& visit, const replay::Load& load) {
  if (!HasWaited(load)) {
    return std::max<Duration>((load.ended != 0 ? load.ended : visit.now) - load.started, 0);
  }
  WL_ASSIGN(const auto results, visit.results.Of(visit.reader, load));
  return results->worked +
         std::max<Duration>(visit.now - results->working_since.value_or(visit.now), 0);
}

Object LoadValues(const replay::Load& load) {
  const Window window{load.window_begin, load.window_end};
  std::string kind(replay::Name(load.kind));
  if (load.mode != schemas::Mode::Incremental) kind += fmt::format(", {}", replay::Name(load.mode));
  const std::string span = window.empty() ? "–" : Span(window);
  List words;  // for where a line may not break at a date's hyphens
  for (const absl::string_view word : absl::StrSplit(span, ' ')) {
    words.emplace_back("word", std::string(word));
  }
  return {{"number", std::to_string(load.number)},
          {"state", std::string(replay::Name(load.state))},
          {"kind", kind},
          {"window", span},
          {"window_words", words},
          {"started", Moment(load.started)},
          {"recoveries", load.recoveries == 0 ? "" : Count(load.recoveries)}};
}

Data FailureValues(const std::optional<schemas::FailureT>& failure, std::string_view definition) {
  if (!failure) return false;
  std::string place = failure->place;
  if (failure->sequence != 0) {
    place = fmt::format("sequence {}{}{}", failure->sequence, place.empty() ? "" : ", ", place);
  }
  const bool code_named = failure->cause.find(failure->code) != std::string::npos;
  const std::pair<std::string, std::string> lines =
      absl::StrSplit(failure->cause, absl::MaxSplits('\n', 1));
  return Object{
      {"cause", lines.first},
      {"cause_detail", lines.second},
      {"error_code", code_named ? "" : failure->code},
      {"place", place},
      {"sql", failure->sql},
      {"sql_label", definition.starts_with("command = ") || failure->code.starts_with("exit:")
                        ? "Command"
                        : "SQL"},
      {"next", Remark(failure->next)}};
}

Object AttemptValues(const Attempt& attempt, const replay::Load& load) {
  const bool undone = attempt.outcome == Outcome::kLost || attempt.outcome == Outcome::kRewound;
  const std::string_view state = undone ? "interrupted" : Name(attempt.outcome);
  List sequences;
  for (const Sequence& sequence : attempt.sequences) {
    if (sequences.size() < kSequencesShown) sequences.push_back(SequenceValues(sequence));
  }
  List facts;
  const auto add = [&facts](std::string_view name, const std::string& value) {
    if (!value.empty()) facts.push_back(Fact(name, value));
  };
  if (attempt.window) add("Window", Span(*attempt.window));
  add("Bound", DescribeBound(attempt, load));
  if (const replay::Planned* planned = attempt.plan->Find(attempt.step)) {
    add("Source", planned->source);
    add("Into", planned->into);
  }
  const bool completed = attempt.outcome == Outcome::kCompleted;
  if (completed) add("Rows", attempt.counts.Text());
  std::string remark;
  if (attempt.sequences.size() > sequences.size()) {
    remark = fmt::format("`{}` has all {} sequences.", Hint({"show", std::to_string(load.number)}),
                         Count(std::ssize(attempt.sequences)));
  }
  std::string summary =
      fmt::format("load {}, attempt {} · {}", load.number, attempt.number, Moment(attempt.started));
  if (attempt.ended) {
    summary +=
        " · " + Effort(attempt.duration(), completed ? attempt.counts.total() : std::nullopt);
  }
  // What to do next is for the front page, which knows whether the failure still stands.
  std::optional<schemas::FailureT> failure = attempt.failure;
  if (failure) failure->next.clear();
  return Merged(
      StepValues(attempt.step, state),
      {{"state_name", StateName(Name(attempt.outcome))},
       {"anchor", fmt::format("{}-{}-{}", load.number, Encoded(attempt.step), attempt.number)},
       {"summary", summary},
       {"facts", facts},
       {"sequences", sequences},
       {"failure", FailureValues(failure, attempt.definition())},
       {"remark", Remark(remark)}});
}

std::string Effort(Duration duration, std::optional<std::int64_t> rows) {
  return FormatDuration(duration) + (rows ? " · " + Counted(*rows, "row") : "");
}

std::string Who(const std::string& user, const std::string& host) {
  return host.empty() ? user : fmt::format("{} on {}", user, host);
}

Data Fact(std::string_view name, const std::string& value) {
  return Object{{"name", std::string(name)}, {"value", value}};
}

Object Merged(Object values, Object more) {
  more.merge(values);
  return more;
}

}  // namespace windlass::audit::html
