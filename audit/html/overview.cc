// The front page: the verdict, what has failed, and the grid of loads by steps.
#include <absl/strings/str_cat.h>

#include "audit/html/parts.h"
#include "audit/status.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

using replay::StepStatus;

constexpr size_t kGridLoads = 24;
constexpr std::int64_t kProblemsShown = 5;

Data VerdictValues(const Verdict& verdict) {
  return Object{
      {"tone", verdict.tone},
      {"headline", verdict.headline},
      {"why", Prose(verdict.why)},
      {"advice", verdict.advice.empty() ? Data(false) : Data("parts", Prose(verdict.advice))}};
}

Object ProblemValues(const Visit& visit, const Verdict& verdict, const Status& status) {
  List notes;
  for (const Verdict::Note& note : verdict.notes) {
    notes.emplace_back(Object{{"headline", note.headline}, {"text", note.text}});
  }
  List problems;
  std::int64_t count = 0;
  const bool discarded = status.load && status.load->state == replay::LoadStatus::Discarded;
  for (const StepStanding& step : status.steps) {
    const bool failed = step.state == StepStatus::Failed || step.state == StepStatus::Interrupted;
    if (step.state != StepStatus::InDoubt && (!failed || discarded)) continue;
    if (++count > kProblemsShown) continue;
    const replay::StepState& known = visit.reader.state().Of(step.id);
    const bool open = step.state == StepStatus::InDoubt || !status.load->closed;
    problems.emplace_back(Merged(StepValues(step.id, replay::Name(step.state)),
                                 {{"load", std::to_string(known.load)},
                                  {"attempt", std::to_string(known.attempts)},
                                  {"when", known.ended == 0 ? "" : Moment(known.ended)},
                                  {"failure", FailureValues(step.failure)},
                                  {"may_mend", visit.may_act && open}}));
  }
  return {{"troubled", count > 0 || !notes.empty()},
          {"notes", notes},
          {"problems", problems},
          {"more_problems",
           count > kProblemsShown ? Counted(count - kProblemsShown, "more step") : ""}};
}

List TileValues(const Visit& visit, const Verdict& verdict, const Status& status) {
  List tiles;
  const auto add = [&](const std::string& name, const std::string& figure,
                       const std::string& detail, const std::string& href = "") {
    tiles.emplace_back(Object{
        {"name", name}, {"figure", figure}, {"detail", detail}, {"href", visit.live ? href : ""}});
  };
  if (verdict.loaded_to) add("Data age", Age(visit.now - *verdict.loaded_to), verdict.freshness);
  if (const auto& load = status.load) {
    const std::string length = FormatDuration(LengthOf(*load, visit.now));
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
      others.empty() ? "in the newest load" : others);
  if (!verdict.next_run.empty()) add("Next run", verdict.next_run, verdict.schedule);
  return tiles;
}

// A grid has thousands of cells, which a template takes ten times as long to write. `key` is
// percent-encoded, and the rest is numbers and windlass's own words, so nothing needs escaping.
void AppendCell(std::string& cells, const Visit& visit, const std::string& load,
                const Results::ByStep& results, const std::string& id, const std::string& key) {
  cells += "<td>";
  if (const auto found = results.find(id); found != results.end()) {
    absl::StrAppend(&cells, "<a class=\"mark ", ToAbsl(found->second.state));
    if (visit.live) absl::StrAppend(&cells, "\" href=\"load?n=", load, "&amp;q=", key);
    absl::StrAppend(&cells, "\" title=\"Load ", load, ": ", found->second.summary, "\"></a>");
  }
  cells += "</td>";
}

absl::StatusOr<Data> GridValues(const Visit& visit, const Status& status) {
  WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, {kGridLoads, visit.before}));
  const std::vector<replay::Load> loads(history.loads.rbegin(), history.loads.rend());
  Duration longest = 0;
  std::vector<std::shared_ptr<const Results::ByStep>> results;
  for (const replay::Load& load : loads) {
    WL_ASSIGN(results.emplace_back(), visit.results.Of(visit.reader, load));
    // A recovered load's length is mostly its wait, which would dwarf the others.
    if (load.recoveries == 0) longest = std::max(longest, LengthOf(load, visit.now));
  }
  List columns;
  for (const replay::Load& load : loads) {
    Object column = LoadValues(load, visit.now);
    const auto text = [&](const char* name) { return column.at(name).string_value(); };
    column.emplace("tip", fmt::format("Load {}: {}, {}\n{}\ntook {}", load.number, text("kind"),
                                      text("state"), text("window"), text("took")));
    column.emplace("height", Share(LengthOf(load, visit.now), std::max<Duration>(longest, 1)));
    columns.emplace_back(column);
  }

  std::vector<const StepStanding*> kept;
  for (const StepStanding& step : status.steps) {
    if (Keeps(visit, step.id, replay::Name(step.state))) kept.push_back(&step);
  }
  List rows;
  for (const StepStanding* step : PageOf(visit, kept)) {
    Object row =
        Merged(StepValues(step->id, replay::Name(step->state)),
               {{"age", step->watermark ? Age(visit.now - *step->watermark) : ""},
                {"watermark", step->watermark ? "up to " + Moment(*step->watermark) : ""}});
    const std::string& key = row.at("key").string_value();
    std::string cells;
    for (size_t i = 0; i < loads.size(); ++i) {
      AppendCell(cells, visit, std::to_string(loads[i].number), *results[i], step->id, key);
    }
    row.emplace("cells", cells);
    rows.emplace_back(row);
  }
  return Data(Object{{"columns", columns},
                     {"long", !loads.empty() && loads.front().number > 999},
                     {"rows", rows},
                     {"filter", FilterBox(visit)},
                     {"steps_pager", Data("pager", StepPager(visit, kept.size(), "./?"))},
                     {"pager", LoadPager(visit, history, kGridLoads, "./?")}});
}

}  // namespace

absl::StatusOr<std::string> Overview(const Visit& visit, const Verdict& verdict) {
  const Status status = ReadStatus(visit.reader);
  Object values = ProblemValues(visit, verdict, status);
  values.emplace("verdict", VerdictValues(verdict));
  values.emplace("tiles", TileValues(visit, verdict, status));
  WL_ASSIGN(Data grid, GridValues(visit, status));
  values.emplace("grid", std::move(grid));
  return RenderFor(visit, "overview", std::move(values));
}

}  // namespace windlass::audit::html
