// One step over time, every step's coverage, and the dimensions and partitions.
#include <ranges>

#include "audit/coverage.h"
#include "audit/html/parts.h"
#include "audit/status.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kBarsOfAStep = 100;

struct Point {
  const replay::Load* load;
  Result result;
};

template <typename Spell>
Data ChartValues(const char* name, const std::vector<Point>& points, std::int64_t Result::*measure,
                 Spell spell) {
  std::vector<std::int64_t> sorted;
  sorted.reserve(points.size());
  for (const Point& point : points) sorted.push_back(point.result.*measure);
  std::ranges::sort(sorted);
  List bars;
  for (const auto& [load, result] : points) {
    bars.emplace_back(
        Object{{"state", std::string(result.state)},
               {"number", std::to_string(load->number)},
               {"height", Share(result.*measure, sorted.back())},
               {"tip", fmt::format("Load {}: {}, {}", load->number, spell(result.*measure),
                                   StateName(result.state))}});
  }
  return Object{{"name", name},
                {"bars", bars},
                {"median", spell(sorted[sorted.size() / 2])},
                {"highest", spell(sorted.back())},
                {"first", std::to_string(points.front().load->number)},
                {"last", std::to_string(points.back().load->number)}};
}

absl::StatusOr<Object> StandingValues(const Visit& visit, const std::string& id) {
  const replay::State& state = visit.reader.state();
  const std::vector<replay::StepView> steps = replay::Describe(state);
  const auto step = std::ranges::find(steps, id, &replay::StepView::id);
  if (step == steps.end()) {
    if (state.Find(id) == nullptr) {
      return absl::NotFoundError(fmt::format("there is no step `{}`", id));
    }
    return Merged(StepValues(id, "disabled"), {{"state_name", "no longer planned"},
                                               {"facts", false},
                                               {"failure", false},
                                               {"definition", false}});
  }
  const auto past = [&](Time time) {
    return fmt::format("{} ({} ago)", Moment(time), Age(visit.now - time));
  };
  List facts;
  if (step->watermark) facts.push_back(Fact("Watermark", past(*step->watermark)));
  const Time success = step->state->last_successful;
  facts.push_back(Fact("Last success", success == 0 ? "never" : past(success)));
  WL_ASSIGN(const auto plan, visit.reader.PlanAt(state.plan_event));
  const auto definition = plan->definitions.find(step->planned->id);
  return Merged(StepValues(id, replay::Name(step->status)),
                {{"facts", facts},
                 {"failure", step->attempts > 0 ? FailureValues(step->state->failure) : false},
                 {"definition", definition == plan->definitions.end() ? "" : definition->second}});
}

std::string_view CoverState(Cover cover) {
  return cover == Cover::kUnverified ? "by_hand" : Name(cover);
}

bool IsDoubtful(const CoverageSpan& span) {
  return span.cover != Cover::kLoaded && span.cover != Cover::kRestated;
}

// Steps that skipped the same window may read each other's rows, so one command fills them all. It
// stands once, below the last of them.
List DoubtfulValues(std::span<const CoverageSpan* const> shown, std::span<const CoverageSpan> all) {
  std::map<std::pair<Time, Time>, std::string> skippers;
  for (const CoverageSpan& span : all) {
    if (span.cover == Cover::kGap)
      skippers[{span.window.begin, span.window.end}] += " " + span.step;
  }
  List rows;
  for (const CoverageSpan* span : std::views::reverse(shown)) {
    std::string command;
    if (span->cover == Cover::kGap) {
      if (const auto steps = skippers.extract({span->window.begin, span->window.end})) {
        command = fmt::format("windlass restate{} --from {} --to {}", steps.mapped(),
                              FormatTime(span->window.begin), FormatTime(span->window.end));
      }
    }
    rows.emplace_back(Merged(
        StepValues(span->step, CoverState(span->cover)),
        {{"window", Span(span->window)},
         {"who", Who(span->user, span->host) + (span->reason.empty() ? "" : ": " + span->reason)},
         {"command", command}}));
  }
  std::ranges::reverse(rows);
  return rows;
}

Data CoverageLane(std::span<const CoverageSpan> spans, Window whole) {
  Window own = spans.front().window;
  std::int64_t gaps = 0;
  for (const CoverageSpan& span : spans) {
    own.end = std::max(own.end, span.window.end);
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
    add(CoverState(span.cover), span.window,
        span.first_load == 0 ? ""
        : span.first_load == span.last_load
            ? fmt::format("\nload {}", span.first_load)
            : fmt::format("\nloads {}–{}", span.first_load, span.last_load));
  }
  return Merged(
      StepValues(spans.front().step, ""),
      {{"bars", bars},
       {"summary", (gaps > 0 ? Counted(gaps, "gap") + ", to " : "to ") + Moment(own.end)}});
}

// Time keys are spelt like the page's other times.
std::string KeyRange(const ReportObject& partition) {
  const std::optional<Time> from = ParseTime(partition.key_from);
  const std::optional<Time> to = ParseTime(partition.key_to);
  if (from && to) return Span({*from, *to});
  if (partition.key_from.empty() && partition.key_to.empty()) return "all";
  return fmt::format("{} → {}", partition.key_from, partition.key_to);
}

Data ReportTable(const Visit& visit, const std::vector<ReportObject>& objects, bool keyed,
                 const std::map<std::string, std::string_view>& states) {
  const auto state_of = [&](const ReportObject& object) {
    const auto found = states.find(object.id);
    return found == states.end() ? "queued" : found->second;
  };
  std::vector<const ReportObject*> kept;
  for (const ReportObject& object : objects) {
    if (Keeps(visit, object.id, state_of(object))) kept.push_back(&object);
  }
  List rows;
  for (const ReportObject* object : PageOf(visit, kept)) {
    const std::optional<Time> last_time = ParseTime(object->last_key);
    rows.emplace_back(Merged(
        StepValues(object->id, state_of(*object)),
        {{"keys", KeyRange(*object)},
         {"last_key", last_time ? Moment(*last_time) : object->last_key},
         {"last_successful", object->last_successful ? Moment(*object->last_successful) : "never"},
         {"description", object->last_description}}));
  }
  return Object{{"name", keyed ? "Cube partitions" : "Dimensions"},
                {"anchor", keyed ? "partitions" : "dimensions"},
                {"keyed", keyed},
                {"rows", rows},
                {"filter", FilterBox(visit)},
                {"pager", StepPager(visit, kept.size(), "cubes?")}};
}

}  // namespace

absl::StatusOr<std::string> Step(const Visit& visit, const std::string& id) {
  WL_ASSIGN(Object values, StandingValues(visit, id));
  WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, {RowsShown(visit), visit.before}));
  std::vector<Point> points;
  for (const replay::Load& load : history.loads) {
    WL_ASSIGN(const auto results, visit.results.Of(visit.reader, load));
    if (const auto found = results->find(id); found != results->end()) {
      points.push_back({&load, found->second});
    }
  }
  List runs;
  for (const auto& [load, result] : std::views::reverse(points)) {
    const bool ran = result.attempts > 0;
    runs.emplace_back(Merged(Merged(LoadValues(*load, visit.now), StepValues(id, result.state)),
                             {{"attempts", Count(result.attempts)},
                              {"took", ran ? FormatDuration(result.duration) : "–"},
                              {"rows", ran ? Count(result.rows) : "–"}}));
  }
  List charts;
  std::erase_if(points, [](const Point& point) { return point.result.attempts == 0; });
  if (!points.empty()) {
    charts.push_back(ChartValues("Duration", points, &Result::duration, FormatDuration));
    charts.push_back(ChartValues("Rows", points, &Result::rows, Count));
  }
  const std::string base = fmt::format("step?id={}&", Encoded(id));
  return RenderFor(
      visit, "step",
      Merged(std::move(values), {{"runs", runs},
                                 {"charts", charts},
                                 {"pager", LoadPager(visit, history, RowsShown(visit), base)}}));
}

absl::StatusOr<std::string> Coverage(const Visit& visit) {
  const std::vector<CoverageSpan> all = ReadCoverage(visit.reader);
  Window whole{kNever, std::numeric_limits<Time>::min()};
  std::int64_t gaps = 0;
  std::vector<std::span<const CoverageSpan>> kept;
  std::vector<const CoverageSpan*> doubtful;
  for (auto begin = all.begin(), end = begin; begin != all.end(); begin = end) {
    bool wanted = false;
    for (; end != all.end() && end->step == begin->step; ++end) {
      whole = {std::min(whole.begin, end->window.begin), std::max(whole.end, end->window.end)};
      gaps += end->cover == Cover::kGap ? 1 : 0;
      if (!Keeps(visit, end->step, CoverState(end->cover))) continue;
      wanted = true;
      if (IsDoubtful(*end)) doubtful.push_back(&*end);
    }
    if (wanted) kept.emplace_back(begin, end);
  }
  List lanes;
  for (const auto spans : PageOf(visit, kept)) lanes.push_back(CoverageLane(spans, whole));
  std::ranges::stable_sort(doubtful, std::greater(),
                           [](const CoverageSpan* span) { return span->window.begin; });
  const List spans =
      DoubtfulValues(std::span(doubtful).first(std::min(doubtful.size(), StepsShown(visit))), all);
  return RenderFor(
      visit, "coverage",
      {{"tone", gaps > 0 ? "bad" : "good"},
       {"headline", gaps > 0 ? Counted(gaps, "gap") : "no gaps"},
       {"drawn", !lanes.empty()},
       {"lanes", lanes},
       {"axis_begin", all.empty() ? "" : Moment(whole.begin)},
       {"axis_end", all.empty() ? "" : Moment(whole.end)},
       {"doubtful", !spans.empty()},
       {"spans", spans},
       {"remark", doubtful.size() == spans.size()
                      ? ""
                      : fmt::format("The newest {} of {}; `windlass coverage` has all.",
                                    spans.size(), Count(std::ssize(doubtful)))},
       {"filter", FilterBox(visit)},
       {"pager", StepPager(visit, kept.size(), "coverage?")}});
}

absl::StatusOr<std::string> Cubes(const Visit& visit) {
  std::map<std::string, std::string_view> states;
  for (const StepStanding& step : ReadStatus(visit.reader).steps) {
    states.emplace(step.id, replay::Name(step.state));
  }
  List tables;
  if (const auto partitions = ReadPartitions(visit.reader); !partitions.empty()) {
    tables.push_back(ReportTable(visit, partitions, true, states));
  }
  if (const auto dimensions = ReadDimensions(visit.reader); !dimensions.empty()) {
    tables.push_back(ReportTable(visit, dimensions, false, states));
  }
  return RenderFor(visit, "cubes", {{"tables", tables}, {"none", visit.live && tables.empty()}});
}

}  // namespace windlass::audit::html
