// The front page: the verdict, what has failed, and the grid of loads by steps.
#include <absl/strings/str_cat.h>

#include "audit/html/parts.h"
#include "audit/html/problems.h"
#include "audit/render.h"
#include "audit/status.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

using replay::StepStatus;

constexpr size_t kGridLoads = 24;

Data VerdictValues(const Visit& visit, const Assessment& verdict) {
  return Object{{"tone", std::string(Name(verdict.tone))},
                {"headline", verdict.headline},
                {"why", Prose(verdict.why)},
                {"advice", Remark(verdict.advice)},
                {"may_run", visit.may_act && !verdict.held}};
}

Data NextRunTile(const Circumstances& service, Time now) {
  return Object{
      {"name", "Next run"},
      {"figure", service.next_run == kNever         ? "by hand"
                 : service.next_run < now + kSecond ? "now"
                                                    : "in " + Age(service.next_run - now)},
      {"detail", service.backing_off        ? "backing off: a database is down"
                 : service.schedule.empty() ? "the plan has no schedule"
                                            : service.schedule},
      {"href", ""}};
}

absl::StatusOr<List> TileValues(const Visit& visit, const Evidence& evidence,
                                const Assessment& verdict) {
  const Status& status = evidence.status;
  List tiles;
  const auto add = [&](const std::string& name, const std::string& figure,
                       const std::string& detail, const std::string& href = "") {
    tiles.emplace_back(Object{
        {"name", name}, {"figure", figure}, {"detail", detail}, {"href", visit.live ? href : ""}});
  };
  if (!verdict.unloaded.empty() && status.load) {
    add("Data age", "no data", verdict.unloaded + " has loaded nothing");
  } else if (verdict.loaded_to && status.load) {
    add("Data age", Age(visit.now - *verdict.loaded_to),
        evidence.stale_after ? "stale after " + FormatDuration(*evidence.stale_after)
                             : "of the step furthest behind");
  }
  for (const StepStanding& step : status.steps) {
    if (!step.instant) continue;
    add(step.id, Age(visit.now - *step.instant) + " old",
        step.retained_log_bytes ? DescribeRetained(*step.retained_log_bytes)
                                : "as its source was at " + Moment(*step.instant));
  }
  if (const auto& load = status.load) {
    WL_ASSIGN(const Duration worked, LengthOf(visit, *load));
    const std::string length = FormatDuration(worked);
    add(fmt::format("Load {}, the newest", load->number), std::string(replay::Name(load->state)),
        load->ended == 0 ? "for " + length
                         : fmt::format("{} ago, took {}", Age(visit.now - load->ended), length),
        fmt::format("load?n={}", load->number));
  }
  std::map<StepStatus, std::int64_t> counts;
  for (const StepStanding& step : status.steps) ++counts[step.state];
  std::string others;
  for (const auto& [state, count] : counts) {
    if (state == StepStatus::Completed) continue;
    others += fmt::format("{}{} {}", others.empty() ? "" : ", ", Count(count),
                          StateName(replay::Name(state)));
  }
  add("Steps completed",
      fmt::format("{} of {}", Count(counts[StepStatus::Completed]),
                  Count(std::ssize(status.steps) - counts[StepStatus::Disabled])),
      !others.empty() ? others
      : status.apart  ? "or not due"
                      : "in the newest load");
  if (verdict.held) {
    add("Next run", "on hold", "until an operator decides");
  } else if (evidence.circumstances.serving) {
    tiles.push_back(NextRunTile(evidence.circumstances, visit.now));
  }
  return tiles;
}

// For the steps that are behind, or wait for a boundary, where a failed load does not tell of them.
Data BehindValues(const Visit& visit, const Status& status) {
  constexpr std::int64_t kMostRows = 10;
  std::vector<const StepStanding*> steps;
  for (const StepStanding& step : status.steps) {
    if (step.standing.why != replay::Lag::kNone) steps.push_back(&step);
  }
  if (!status.apart || steps.empty()) return false;
  std::ranges::stable_partition(steps,
                                [](const StepStanding* step) { return step->standing.behind; });
  List rows;
  for (const StepStanding* step :
       std::span(steps).first(std::min<size_t>(steps.size(), kMostRows))) {
    const replay::Standing& standing = step->standing;
    rows.emplace_back(Merged(
        StepValues(step->id, standing.behind ? "behind" : "idle"),
        {{"state_name", standing.behind ? "behind" : "not due"},
         {"why", Unquoted(replay::Explain(standing))},
         {"since", standing.behind && standing.since != 0 ? Ago(standing.since, visit.now) : "–"},
         {"loaded", step->watermark && !step->unloaded ? Moment(*step->watermark) : "–"}}));
  }
  const std::int64_t more = std::ssize(steps) - kMostRows;
  return Object{{"rows", rows}, {"more", more > 0 ? Counted(more, "more step") : ""}};
}

// A grid has thousands of cells, which a template takes ten times as long to write. `key` is
// percent-encoded, and the rest is numbers and windlass's own words, so nothing needs escaping.
void AppendCell(std::string& cells, const Visit& visit, const std::string& load,
                const LoadResults& results, const std::string& id, const std::string& key) {
  cells += "<td>";
  if (const Result* result = results.Find(id)) {
    absl::StrAppend(&cells, "<a class=\"mark ", ToAbsl(result->state));
    if (visit.live) absl::StrAppend(&cells, "\" href=\"load?n=", load, "&amp;q=", key);
    absl::StrAppend(&cells, "\" title=\"Load ", load, ": ", result->summary, "\"></a>");
  }
  cells += "</td>";
}

absl::StatusOr<Data> GridValues(const Visit& visit, const Status& status) {
  WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, {kGridLoads, visit.before}));
  const std::vector<replay::Load> loads(history.loads.rbegin(), history.loads.rend());
  Duration longest = 0;
  std::vector<std::shared_ptr<const LoadResults>> results;
  std::vector<Duration> lengths;
  for (const replay::Load& load : loads) {
    WL_ASSIGN(results.emplace_back(), visit.results.Of(visit.reader, load));
    WL_ASSIGN(lengths.emplace_back(), LengthOf(visit, load));
    longest = std::max(longest, lengths.back());
  }
  List columns;
  for (const replay::Load& load : loads) {
    const Duration length = lengths[columns.size()];
    Object column = LoadValues(load);
    const auto text = [&](const char* name) { return column.at(name).string_value(); };
    column.emplace("tip", fmt::format("Load {}: {}, {}\n{}\ntook {}", load.number, text("kind"),
                                      text("state"), text("window"), FormatDuration(length)));
    column.emplace("height", Share(length, std::max<Duration>(longest, 1)));
    columns.emplace_back(column);
  }

  std::vector<const StepStanding*> kept;
  for (const StepStanding& step : status.steps) {
    if (Keeps(visit, step.id, replay::Name(step.state))) kept.push_back(&step);
  }
  List rows;
  for (const StepStanding* step : PageOf(visit, kept)) {
    const bool loaded = step->watermark && !step->unloaded;
    Object row = Merged(StepValues(step->id, replay::Name(step->state)),
                        {{"age", loaded           ? Age(visit.now - *step->watermark)
                                 : step->unloaded ? "no data"
                                                  : ""},
                         {"watermark", loaded ? "up to " + Moment(*step->watermark) : ""}});
    const std::string& key = row.at("key").string_value();
    std::string cells;
    for (size_t i = 0; i < loads.size(); ++i) {
      AppendCell(cells, visit, std::to_string(loads[i].number), *results[i], step->id, key);
    }
    row.emplace("cells", cells);
    rows.emplace_back(row);
  }
  WL_ASSIGN(const Data pager, LoadPager(visit, history, kGridLoads, "./?"));
  return Data(Object{{"columns", columns},
                     {"long", !loads.empty() && loads.front().number > 999},
                     {"rows", rows},
                     {"filter", FilterBox(visit)},
                     {"steps_pager", Data("pager", StepPager(visit, kept.size(), "./?"))},
                     {"pager", pager}});
}

}  // namespace

absl::StatusOr<std::string> Overview(const Visit& visit, const Evidence& evidence,
                                     const Assessment& verdict) {
  const Status& status = evidence.status;
  WL_ASSIGN(Object values, ProblemValues(visit, verdict, status));
  values.emplace("verdict", VerdictValues(visit, verdict));
  WL_ASSIGN(const List tiles, TileValues(visit, evidence, verdict));
  values.emplace("tiles", tiles);
  values.emplace("behind", BehindValues(visit, status));
  WL_ASSIGN(Data grid, GridValues(visit, status));
  values.emplace("grid", std::move(grid));
  return RenderFor(visit, "overview", std::move(values));
}

}  // namespace windlass::audit::html
