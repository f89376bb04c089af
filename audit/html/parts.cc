#include "audit/html/parts.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr std::int64_t kNewest = std::numeric_limits<std::int64_t>::max();
constexpr size_t kSequencesShown = 100;

Data Link(std::string_view name, const Visit& visit, const std::string& base, std::int64_t from,
          std::int64_t before) {
  std::string href = base;
  if (!visit.filter.empty()) href += fmt::format("q={}&", Encoded(visit.filter));
  if (from > 0) href += fmt::format("from={}&", from);
  if (before != kNewest) href += fmt::format("before={}&", before);
  href.pop_back();
  return Object{{"name", std::string(name)}, {"href", href}};
}

Data SequenceValues(const Sequence& sequence) {
  std::string heading = fmt::format("Sequence {}", sequence.number);
  for (const std::string& part :
       {sequence.place, Effort("completed", sequence.duration, sequence.rows), sequence.note}) {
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

Data StepPager(const Visit& visit, size_t kept, const std::string& base) {
  const auto size = static_cast<std::int64_t>(StepsShown(visit));
  const auto count = static_cast<std::int64_t>(kept);
  const std::int64_t from = std::min(visit.from, count);
  const std::int64_t to = std::min(from + size, count);
  if (from == 0 && to == count) return false;
  List links;
  if (from > 0) links.push_back(Link("Previous steps", visit, base, from - size, visit.before));
  if (visit.live && to < count) links.push_back(Link("Next steps", visit, base, to, visit.before));
  return Object{{"text", fmt::format("Steps {}–{} of {}", Count(std::min(from + 1, to)), Count(to),
                                     Count(count))},
                {"links", links}};
}

Data LoadPager(const Visit& visit, const History& history, size_t size, const std::string& base) {
  const std::int64_t newest = visit.reader.state().highest_load;
  if (!history.more && visit.before > newest) return false;
  List links;
  if (visit.before <= newest) {
    links.push_back(Link("Newest", visit, base, visit.from, kNewest));
    const std::int64_t newer = visit.before + static_cast<std::int64_t>(size);
    if (newer <= newest) links.push_back(Link("Newer", visit, base, visit.from, newer));
  }
  if (visit.live && history.more) {
    links.push_back(Link("Older", visit, base, visit.from, history.loads.front().number));
  }
  return Object{{"text", history.loads.empty()
                             ? std::string()
                             : fmt::format("Loads {}–{} of {}", history.loads.front().number,
                                           history.loads.back().number, newest)},
                {"links", links}};
}

Data FilterBox(const Visit& visit, std::int64_t load) {
  if (!visit.live) return false;
  List kept;
  if (load != 0) kept.emplace_back(Object{{"name", "n"}, {"value", std::to_string(load)}});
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

Duration LengthOf(const replay::Load& load, Time now) {
  return std::max<Duration>((load.ended != 0 ? load.ended : now) - load.started, 0);
}

Object LoadValues(const replay::Load& load, Time now) {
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
          {"took", FormatDuration(LengthOf(load, now))},
          {"recoveries", load.recoveries == 0 ? "" : Count(load.recoveries)}};
}

Data FailureValues(const std::optional<schemas::FailureT>& failure) {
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
      {"next", failure->next.empty() ? Data(false) : Data("parts", Prose(failure->next))}};
}

Object AttemptValues(const Attempt& attempt, std::int64_t load) {
  const bool undone = attempt.outcome == Outcome::kLost || attempt.outcome == Outcome::kRewound;
  const std::string_view state = undone ? "interrupted" : Name(attempt.outcome);
  List sequences;
  for (const Sequence& sequence : attempt.sequences) {
    if (sequences.size() < kSequencesShown) sequences.push_back(SequenceValues(sequence));
  }
  std::string remark = attempt.window ? "Window " + Span(*attempt.window) + "." : "";
  if (attempt.sequences.size() > sequences.size()) {
    remark += fmt::format(" `windlass show {}` has all {} sequences.", load,
                          Count(std::ssize(attempt.sequences)));
  }
  std::string summary =
      fmt::format("load {}, attempt {} · {}", load, attempt.number, Moment(attempt.started));
  if (attempt.ended) summary += " · " + Effort(state, attempt.duration(), attempt.rows);
  // What to do next is for the front page, which knows whether the failure still stands.
  std::optional<schemas::FailureT> failure = attempt.failure;
  if (failure) failure->next.clear();
  return Merged(StepValues(attempt.step, state),
                {{"state_name", StateName(Name(attempt.outcome))},
                 {"anchor", fmt::format("{}-{}-{}", load, Encoded(attempt.step), attempt.number)},
                 {"summary", summary},
                 {"sequences", sequences},
                 {"failure", FailureValues(failure)},
                 {"remark", remark}});
}

std::string Effort(std::string_view state, Duration duration, std::int64_t rows) {
  if (state != "completed" && state != "retried") return FormatDuration(duration);
  return fmt::format("{} · {}", FormatDuration(duration), Counted(rows, "row"));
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
