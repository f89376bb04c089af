// One step: how it stands, and its loads over time.
#include <bit>
#include <ranges>

#include "audit/html/problems.h"
#include "audit/html/trends.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

// The most bars in a chart of all history.
constexpr std::int64_t kMostBars = 100;

struct Point {
  replay::Load load;
  std::string id;  // the step's at that time
  Result result;
};

// Oldest first, like `loads`. Loads in which the step had nothing to do are left out.
absl::StatusOr<std::vector<Point>> PointsOf(const Visit& visit, const std::string& id,
                                            const std::vector<FormerId>& former,
                                            const std::vector<replay::Load>& loads) {
  std::vector<Point> points;
  for (const replay::Load& load : loads) {
    const std::string* then = &id;
    for (const FormerId& earlier : former) {
      if (load.last_event < earlier.until) then = &earlier.id;
    }
    WL_ASSIGN(const auto results, visit.results.Of(visit.reader, load));
    if (const Result* result = results->Find(*then)) points.push_back({load, *then, *result});
  }
  return points;
}

struct Spread {
  std::vector<replay::Load> loads;  // oldest first
  std::int64_t stride = 1;
};

// Loads from all history, evenly spaced. Their numbers are round, so they seldom change.
absl::StatusOr<Spread> SpreadLoads(const Reader& reader) {
  WL_ASSIGN(const std::int64_t pruned, LastPrunedLoad(reader));
  const std::int64_t newest = reader.state().highest_load;
  const auto least = static_cast<std::uint64_t>((newest - pruned + kMostBars - 1) / kMostBars);
  Spread spread{.stride = static_cast<std::int64_t>(std::bit_ceil(least))};
  for (std::int64_t number = newest; number > pruned;) {
    WL_ASSIGN(std::optional<replay::Load> load, LoadUpTo(reader, number));
    if (!load) break;
    const std::int64_t below = load->number - 1;
    number = std::max(below / spread.stride * spread.stride, std::min(below, pruned + 1));
    spread.loads.push_back(*std::move(load));
  }
  std::ranges::reverse(spread.loads);
  return spread;
}

template <typename Measure, typename Spell>
Data ChartValues(const char* name, const std::vector<Point>& points, Measure measure, Spell spell) {
  std::vector<std::int64_t> sorted;
  sorted.reserve(points.size());
  for (const Point& point : points) sorted.push_back(measure(point.result));
  std::ranges::sort(sorted);
  List bars;
  for (const auto& [load, id, result] : points) {
    bars.emplace_back(
        Object{{"state", std::string(result.state)},
               {"number", std::to_string(load.number)},
               {"key", Encoded(id)},
               {"height", Share(measure(result), sorted.back())},
               {"tip", fmt::format("Load {}: {}, {}", load.number, spell(measure(result)),
                                   StateName(result.state))}});
  }
  return Object{{"name", name},
                {"bars", bars},
                {"median", spell(sorted[sorted.size() / 2])},
                {"highest", spell(sorted.back())},
                {"first", std::to_string(points.front().load.number)},
                {"last", std::to_string(points.back().load.number)}};
}

List ChartsOf(std::vector<Point> points) {
  List charts;
  std::erase_if(points, [](const Point& point) { return point.result.attempts == 0; });
  if (points.empty()) return charts;
  charts.push_back(ChartValues(
      "Duration", points, [](const Result& result) { return result.duration; }, FormatDuration));
  std::erase_if(points, [](const Point& point) { return !point.result.rows; });
  if (points.empty()) return charts;
  charts.push_back(ChartValues(
      "Rows", points, [](const Result& result) { return *result.rows; }, Count));
  return charts;
}

absl::StatusOr<Object> StandingValues(const Visit& visit, const std::string& id, List facts) {
  Status status = ReadStatus(visit.reader);
  std::erase_if(status.steps, [&id](const StepStanding& step) { return step.id != id; });
  if (status.steps.empty()) {
    if (visit.reader.state().Find(id) == nullptr) {
      return absl::NotFoundError(fmt::format("there is no step `{}`", id));
    }
    return Merged(StepValues(id, "disabled"), {{"state_name", "no longer planned"},
                                               {"facts", facts},
                                               {"failure", false},
                                               {"streak", false},
                                               {"definition", false}});
  }
  WL_TRY(AddStreaks(visit.reader, status));
  const StepStanding& step = status.steps.front();
  facts.insert(
      facts.begin(),
      Fact("Last success", step.last_successful ? Ago(*step.last_successful, visit.now) : "never"));
  if (step.watermark) {
    facts.insert(facts.begin(), Fact("Watermark", step.unloaded ? "none yet; it starts at " +
                                                                      Moment(*step.watermark)
                                                                : Ago(*step.watermark, visit.now)));
  }
  if (step.standing.why != replay::Lag::kNone && step.standing.why != replay::Lag::kFailed) {
    facts.push_back(Fact(step.standing.behind ? "Behind" : "Not due",
                         "It " + Unquoted(DescribeStanding(step))));
  }
  if (!step.warning.empty()) facts.push_back(Fact("Failed checks", step.warning));
  WL_ASSIGN(const std::string definition, DefinitionOf(visit.reader, id));
  return Merged(StepValues(id, replay::Name(step.state)),
                {{"facts", facts},
                 {"failure", FailureValues(LastFailure(step), definition)},
                 {"streak", StreakValues(visit, step)},
                 {"definition", definition}});
}

// What its past says of the step: its former ids, and whether it has become slower.
absl::StatusOr<List> PastFacts(const Visit& visit, const std::vector<FormerId>& former,
                               const std::vector<Point>& points) {
  List facts;
  for (const FormerId& earlier : former) facts.push_back(Fact("Formerly", earlier.id));
  for (const auto& [load, id, result] : std::views::reverse(points)) {
    if (!result.good_duration) continue;
    WL_ASSIGN(const std::string slower, Trends(visit, load.number).Of(id, *result.good_duration));
    if (!slower.empty()) facts.push_back(Fact("Slower", slower));
    break;
  }
  return facts;
}

}  // namespace

absl::StatusOr<std::string> Step(const Visit& visit, const std::string& id) {
  WL_ASSIGN(const std::vector<FormerId> former, visit.results.FormerIds(visit.reader, id));
  WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, {RowsShown(visit), visit.before}));
  WL_ASSIGN(std::vector<Point> points, PointsOf(visit, id, former, history.loads));
  WL_ASSIGN(List facts, PastFacts(visit, former, points));
  WL_ASSIGN(Object values, StandingValues(visit, id, std::move(facts)));
  List runs;
  for (const auto& [load, then, result] : std::views::reverse(points)) {
    runs.emplace_back(Merged(Merged(LoadValues(load), StepValues(then, result.state)),
                             {{"attempts", Count(result.attempts)},
                              {"took", result.attempts > 0 ? FormatDuration(result.duration) : "–"},
                              {"rows", result.rows ? Count(*result.rows) : "–"}}));
  }
  const std::string address = fmt::format("step?id={}", Encoded(id));
  Data scope = false;
  if (visit.whole) {
    WL_ASSIGN(const Spread spread, SpreadLoads(visit.reader));
    WL_ASSIGN(points, PointsOf(visit, id, former, spread.loads));
    scope =
        Object{{"text", spread.stride == 1
                            ? "The charts cover its whole history."
                            : fmt::format("The charts cover its whole history, by one load in {}.",
                                          spread.stride)},
               {"href", address},
               {"name", "Chart the newest loads"}};
  } else if (history.more || visit.before <= visit.reader.state().highest_load) {
    scope = Object{{"text", "The charts cover the loads that are listed below."},
                   {"href", address + "&all=1"},
                   {"name", "Chart its whole history"}};
  }
  WL_ASSIGN(const Data pager, LoadPager(visit, history, RowsShown(visit), address + "&"));
  return RenderFor(visit, "step",
                   Merged(std::move(values), {{"runs", runs},
                                              {"charts", ChartsOf(std::move(points))},
                                              {"scope", scope},
                                              {"pager", pager}}));
}

}  // namespace windlass::audit::html
