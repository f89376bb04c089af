// What each step has loaded, its gaps, and the commands that fill them.
#include "audit/coverage.h"

#include <map>
#include <optional>
#include <ranges>

#include "audit/html/parts.h"
#include "base/hint.h"
#include "replay/staging.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kBarsOfAStep = 100;

bool IsDoubtful(const CoverageSpan& span) {
  return span.cover != Cover::kLoaded && span.cover != Cover::kRestated;
}

// Absent unless the plan at hand has the steps that the journal last recorded.
std::optional<replay::Staging> StagingAt(const Visit& visit) {
  const replay::State& state = visit.reader.state();
  if (visit.plan == nullptr || !std::ranges::equal(visit.plan->steps, state.outline->steps, {},
                                                   &plan::Step::id, &replay::Planned::id)) {
    return std::nullopt;
  }
  return std::optional<replay::Staging>(std::in_place, *visit.plan, state);
}

// The `restate` of `ids` over `gap`, with the steps that stage a window's rows for them.
std::string FillingCommand(const std::optional<replay::Staging>& staging,
                           std::vector<std::string> ids, Window gap, bool downstream) {
  // The list grows while it is read, since a staging step may read a staging table itself.
  for (size_t next = 0; staging && next < ids.size(); ++next) {
    const int reader = staging->Find(ids[next]);
    if (reader < 0) continue;
    for (const replay::Stage& source : staging->RoleOf(reader).sources) {
      const plan::Step& step = staging->plan().steps[source.step];
      if (!source.guessed && step.start < gap.end && std::ranges::count(ids, step.id) == 0) {
        ids.push_back(step.id);
      }
    }
  }
  ids.insert(ids.begin(), "restate");
  ids.insert(ids.end(), {"--from", FormatTime(gap.begin), "--to", FormatTime(gap.end)});
  if (downstream) ids.emplace_back("--downstream");
  return Hint(ids);
}

// Steps that skipped the same window may read each other's rows, so one command fills them all. It
// stands once, below the last of them.
List DoubtfulValues(const Visit& visit, const PlanVersion& planned,
                    std::span<const CoverageSpan* const> shown, std::span<const CoverageSpan> all) {
  std::map<std::pair<Time, Time>, std::vector<std::string>> skippers;
  for (const CoverageSpan& span : all) {
    if (span.cover == Cover::kGap && planned.Find(span.step) != nullptr)
      skippers[{span.window.begin, span.window.end}].push_back(span.step);
  }
  const auto staging = skippers.empty() ? std::nullopt : StagingAt(visit);
  List rows;
  for (const CoverageSpan* span : std::views::reverse(shown)) {
    std::string command;
    if (span->cover == Cover::kGap) {
      if (auto steps = skippers.extract({span->window.begin, span->window.end})) {
        const bool downstream = std::ranges::any_of(all, [span](const CoverageSpan& other) {
          return other.cover == Cover::kIncomplete && other.window.begin < span->window.end &&
                 span->window.begin < other.window.end;
        });
        command = FillingCommand(staging, std::move(steps.mapped()), span->window, downstream);
      }
    }
    rows.emplace_back(Merged(
        StepValues(span->step, Name(span->cover)),
        {{"window", Span(span->window)},
         {"who",
          span->cover == Cover::kBehind || span->cover == Cover::kIncomplete
              ? Unquoted(span->reason)
              : Who(span->user, span->host) + (span->reason.empty() ? "" : ": " + span->reason)},
         {"command", command}}));
  }
  std::ranges::reverse(rows);
  return rows;
}

Data CoverageLane(std::span<const CoverageSpan> spans, Window whole) {
  Window own = spans.front().window;
  std::int64_t gaps = 0;
  for (const CoverageSpan& span : spans) {
    if (span.cover != Cover::kBehind) own.end = std::max(own.end, span.window.end);
    gaps += span.cover == Cover::kGap ? 1 : 0;
  }
  List bars;
  const auto add = [&](std::string_view state, Window window, const std::string& more) {
    const Duration length = whole.end - whole.begin;
    bars.emplace_back(
        Object{{"state", std::string(state)},
               {"left", Share(window.begin - whole.begin, length)},
               {"width", Share(window.end - window.begin, length)},
               {"tip", fmt::format("{}: {}{}", StateName(state), Span(window), more)}});
  };
  if (spans.size() > kBarsOfAStep) {
    const Time shown = spans[spans.size() - kBarsOfAStep].window.begin;
    add("idle", {own.begin, shown}, "\n`windlass coverage` has these older spans");
  }
  for (const CoverageSpan& span : spans.last(std::min(spans.size(), kBarsOfAStep))) {
    add(Name(span.cover), span.window,
        span.first_load == 0 ? ""
        : span.first_load == span.last_load
            ? fmt::format("\nload {}", span.first_load)
            : fmt::format("\nloads {}–{}", span.first_load, span.last_load));
  }
  return Merged(
      StepValues(spans.front().step, ""),
      {{"bars", bars},
       {"summary", spans.front().cover == Cover::kBehind
                       ? "nothing yet"
                       : (gaps > 0 ? Counted(gaps, "gap") + ", to " : "to ") + Moment(own.end)}});
}

// Each step's spans together, in running order; steps that have left the plan come last.
std::vector<CoverageSpan> InLanes(const Reader& reader, const Status& status,
                                  const std::vector<CoverageSpan>& behind) {
  std::vector<CoverageSpan> spans = ReadCoverage(reader);
  const std::vector<CoverageSpan> incomplete = ReadIncomplete(reader);
  spans.insert(spans.end(), incomplete.begin(), incomplete.end());
  spans.insert(spans.end(), behind.begin(), behind.end());
  std::map<std::string_view, size_t> places;
  for (const StepStanding& step : status.steps) places.emplace(step.id, places.size());
  std::ranges::stable_sort(spans, {}, [&places](const CoverageSpan& span) {
    const auto found = places.find(span.step);
    return found == places.end() ? places.size() : found->second;
  });
  return spans;
}

}  // namespace

absl::StatusOr<std::string> Coverage(const Visit& visit) {
  const Status status = ReadStatus(visit.reader);
  const std::vector<CoverageSpan> behind = ReadBehind(status);
  const std::vector<CoverageSpan> all = InLanes(visit.reader, status, behind);
  Window whole{kNever, std::numeric_limits<Time>::min()};
  std::int64_t gaps = 0;
  std::vector<std::span<const CoverageSpan>> kept;
  std::vector<const CoverageSpan*> doubtful;
  for (auto begin = all.begin(), end = begin; begin != all.end(); begin = end) {
    bool wanted = false;
    for (; end != all.end() && end->step == begin->step; ++end) {
      whole = {std::min(whole.begin, end->window.begin), std::max(whole.end, end->window.end)};
      gaps += end->cover == Cover::kGap ? 1 : 0;
      if (!Keeps(visit, end->step, Name(end->cover))) continue;
      wanted = true;
      if (IsDoubtful(*end)) doubtful.push_back(&*end);
    }
    if (wanted) kept.emplace_back(begin, end);
  }
  List lanes;
  for (const auto spans : PageOf(visit, kept)) lanes.push_back(CoverageLane(spans, whole));
  std::ranges::stable_sort(doubtful, std::greater(),
                           [](const CoverageSpan* span) { return span->window.begin; });
  WL_ASSIGN(const auto planned,
            visit.reader.PlanAt(gaps > 0 ? visit.reader.state().plan_event : 0));
  const List spans =
      DoubtfulValues(visit, *planned,
                     std::span(doubtful).first(std::min(doubtful.size(), StepsShown(visit))), all);
  return RenderFor(
      visit, "coverage",
      {{"tone", gaps > 0         ? "bad"
                : behind.empty() ? "good"
                                 : "warn"},
       {"headline", gaps > 0 ? Counted(gaps, "gap")
                    : behind.empty()
                        ? "no gaps"
                        : "no gaps, " + Counted(std::ssize(behind), "step") + " behind"},
       {"drawn", !lanes.empty()},
       {"lanes", lanes},
       {"axis_begin", all.empty() ? "" : Moment(whole.begin)},
       {"axis_end", all.empty() ? "" : Moment(whole.end)},
       {"doubtful", !spans.empty()},
       {"spans", spans},
       {"remark", Remark(doubtful.size() == spans.size()
                             ? ""
                             : fmt::format("The newest {} of {}; `windlass coverage` has all.",
                                           spans.size(), Count(std::ssize(doubtful))))},
       {"filter", FilterBox(visit)},
       {"pager", StepPager(visit, kept.size(), "coverage?")}});
}

}  // namespace windlass::audit::html
