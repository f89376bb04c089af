// The warehouse's tables, and one of them.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <iterator>
#include <ranges>

#include "audit/html/lineage.h"
#include "audit/html/problems.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kLoadsOfATable = 10;

Object TableValues(const TableStanding& table) {
  return Merged(StepValues(table.name, table.state), {{"view", table.view}});
}

// The first few steps, as links.
Data StepLinks(const Visit& visit, const std::vector<int>& steps) {
  constexpr size_t kNamed = 3;
  List links;
  for (const int step : std::span(steps).first(std::min(steps.size(), kNamed))) {
    links.emplace_back(StepValues(visit.reader.state().outline->steps[step].id, ""));
  }
  return Object{
      {"links", links},
      {"more", steps.size() > kNamed ? fmt::format("and {} more", steps.size() - kNamed) : ""}};
}

// The steps whose effects are not all known, since a table may have them as writers or readers.
Data UnknownRemark(const Visit& visit, const TableMap& map) {
  constexpr size_t kNamed = 5;
  std::vector<std::string> names;
  size_t count = 0;
  for (int step = 0; step < std::ssize(visit.reader.state().outline->steps); ++step) {
    const replay::Planned& planned = visit.reader.state().outline->steps[step];
    const Effects& effects = map.flow().EffectsOf(step);
    if (!planned.enabled || (!effects.reads_unknown && !effects.writes_unknown)) continue;
    if (++count <= kNamed) names.push_back("`" + planned.id + "`");
  }
  if (count == 0) return false;
  return Remark(fmt::format(
      "windlass does not know all the tables of {}{}. A run finds them out, or else `reads` and "
      "`targets` name them.",
      absl::StrJoin(names, ", "),
      count > kNamed ? fmt::format(" and {} more", count - kNamed) : ""));
}

// A definition ends with its checks.
std::vector<std::string> ChecksIn(const std::string& definition) {
  std::vector<std::string> checks = absl::StrSplit(definition, "\n-- check\n");
  checks.erase(checks.begin());
  return checks;
}

// `steps` and `checks`, for table.html.
absl::StatusOr<Object> UserValues(const Visit& visit, const TableMap& map, std::string_view name) {
  const replay::Flow::Table& users = map.flow().Of(name);
  std::vector<int> all;
  std::ranges::set_union(users.writers, users.readers, std::back_inserter(all));
  List steps;
  List checks;
  for (const int step : all) {
    const std::string& id = visit.reader.state().outline->steps[step].id;
    const Uses uses = map.flow().EffectsOf(step).Of(name);
    const Object values = StepValues(id, map.StateOf(step));
    steps.emplace_back(Merged(values, {{"uses", DescribeUses(uses)}}));
    if ((uses & (use::kCheck | use::kAdds)) == 0) continue;
    WL_ASSIGN(const std::string definition, DefinitionOf(visit.reader, id));
    for (const std::string& sql : ChecksIn(definition))
      checks.emplace_back(Merged(values, {{"sql", sql}}));
  }
  return Object{{"steps", steps}, {"checks", checks}};
}

absl::StatusOr<List> RunsOf(const Visit& visit, const TableStanding& table) {
  WL_ASSIGN(const History history, ReadHistory(visit.reader, {}, {kLoadsOfATable}));
  List runs;
  for (const replay::Load& load : std::views::reverse(history.loads)) {
    WL_ASSIGN(const auto results, visit.results.Of(visit.reader, load));
    for (const int step : table.fillers) {
      const std::string& id = visit.reader.state().outline->steps[step].id;
      const Result* result = results->Find(id);
      if (result == nullptr || runs.size() == RowsShown(visit)) continue;
      runs.emplace_back(Merged(Merged(LoadValues(load), StepValues(id, result->state)),
                               {{"rows", result->rows ? Count(*result->rows) : "–"}}));
    }
  }
  return runs;
}

}  // namespace

absl::StatusOr<std::string> Tables(const Visit& visit) {
  const TableMap map(visit.reader);
  std::vector<int> kept;
  for (int i = 0; i < std::ssize(map.tables()); ++i) {
    if (Keeps(visit, map.tables()[i].name, map.tables()[i].state)) kept.push_back(i);
  }
  List rows;
  for (const int index : PageOf(visit, kept)) {
    const TableStanding& table = map.tables()[index];
    rows.emplace_back(Merged(TableValues(table),
                             {{"age", AgeOf(table, visit.now)},
                              {"writers", StepLinks(visit, table.fillers)},
                              {"readers", StepLinks(visit, map.flow().Of(table.name).readers)}}));
  }
  return RenderFor(visit, "tables",
                   {{"drawing", map.Drawing(kept, visit.now)},
                    {"rows", rows},
                    {"known", !map.tables().empty()},
                    {"text", visit.filter},
                    {"remark", UnknownRemark(visit, map)},
                    {"pager", StepPager(visit, kept.size(), "tables?", "table")}});
}

absl::StatusOr<std::string> OneTable(const Visit& visit, const std::string& name) {
  const TableMap map(visit.reader);
  const int index = map.Find(name);
  if (index < 0)
    return absl::NotFoundError(fmt::format("no step reads or writes a table `{}`", name));
  const TableStanding& table = map.tables()[index];
  List facts;
  if (table.loaded_to) facts.push_back(Fact("Loaded up to", Ago(*table.loaded_to, visit.now)));
  facts.push_back(Fact("Last written", table.last_written      ? Ago(*table.last_written, visit.now)
                                       : table.fillers.empty() ? "no step of this plan fills it"
                                                               : "never"));
  WL_ASSIGN(Object values, UserValues(visit, map, name));
  WL_ASSIGN(const List runs, RunsOf(visit, table));
  return RenderFor(visit, "table",
                   Merged(Merged(TableValues(table), std::move(values)),
                          {{"facts", facts},
                           {"drawing", map.Drawing({index}, visit.now)},
                           {"remark", UnknownRemark(visit, map)},
                           {"runs", runs}}));
}

}  // namespace windlass::audit::html
