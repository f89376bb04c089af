// The warehouse's tables, and one of them.
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <ranges>

#include "audit/html/lineage.h"
#include "audit/html/problems.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kLoadsOfATable = 10;

using TableUsers = std::vector<replay::TableLineage::Step>;

absl::StatusOr<TableMap> MapOf(const Visit& visit) {
  // The plan is not owned.
  WL_ASSIGN(const Evidence evidence,
            Gather(visit.reader, {.plan = {std::shared_ptr<void>(), visit.plan}}, visit.now,
                   /*streaks=*/false));
  return TableMap(visit.reader, evidence, visit.now);
}

Object TableValues(const TableStanding& table) {
  return Merged(StepValues(table.table, table.state), {{"view", table.view}});
}

// The first few steps, as links.
Data StepLinks(const TableUsers& steps) {
  constexpr size_t kNamed = 3;
  List links;
  for (const auto& [id, uses] : std::span(steps).first(std::min(steps.size(), kNamed))) {
    links.emplace_back(StepValues(id, ""));
  }
  return Object{
      {"links", links},
      {"more", steps.size() > kNamed ? fmt::format("and {} more", steps.size() - kNamed) : ""}};
}

// Any table may have these steps as further writers or readers.
Data UnknownRemark(const TableMap& map) {
  constexpr size_t kNamed = 5;
  std::vector<std::string> names(map.unknown().begin(), map.unknown().end());
  if (names.empty()) return false;
  const size_t more = names.size() - std::min(names.size(), kNamed);
  names.resize(names.size() - more);
  return Remark(fmt::format(
      "windlass does not know all the tables of `{}`{}. A run finds out those of SQL; for anything "
      "else, name them in `reads` and `targets`.",
      absl::StrJoin(names, "`, `"), more > 0 ? fmt::format(" and {} more", more) : ""));
}

bool IsRuleLine(std::string_view line) {
  return line.starts_with("unique = [") || line.starts_with("not_null = [") ||
         (line.starts_with("accepted.") && line.ends_with("\"]")) ||
         line.starts_with("references.") || line == "on_check = warn";
}

// A definition ends with its checks, and then a line for each rule. The rules count as one check.
std::vector<std::string> ChecksIn(std::string_view definition) {
  size_t rules = definition.size();
  while (rules > 1) {
    const size_t begin = definition.rfind('\n', rules - 2) + 1;
    if (!IsRuleLine(definition.substr(begin, rules - 1 - begin))) break;
    rules = begin;
  }
  std::vector<std::string> checks =
      absl::StrSplit(ToAbsl(definition.substr(0, rules)), "\n-- check\n");
  checks.erase(checks.begin());
  if (rules < definition.size()) checks.emplace_back(definition.substr(rules));
  return checks;
}

// What the table's writers have left out, or have committed although it fails a check.
void AddFlaws(const Visit& visit, const TableStanding& table, List& facts) {
  for (const auto& [id, uses] : table.written_by) {
    const replay::StepState& step = visit.reader.state().Of(id);
    if (const std::vector<Window>& gaps = step.receipt.gaps; !gaps.empty()) {
      facts.push_back(Fact(
          "Not loaded", fmt::format("{} has {}{} {}", id, Counted(std::ssize(gaps), "gap"),
                                    gaps.size() > 1 ? "; the last is" : ":", Span(gaps.back()))));
    }
    if (!step.warning.empty()) {
      facts.push_back(Fact("Failed checks", fmt::format("{}: {}", id, step.warning)));
    }
  }
}

// `steps` and `checks`, for table.html.
absl::StatusOr<Object> UserValues(const Visit& visit, const TableMap& map,
                                  const TableStanding& table) {
  TableUsers users = table.written_by;
  users.insert(users.end(), table.read_by.begin(), table.read_by.end());
  std::set<std::string_view> listed;
  List steps;
  List checks;
  for (const auto& [id, uses] : users) {
    if (!listed.insert(id).second) continue;
    const Object values = StepValues(id, map.StateOf(id));
    steps.emplace_back(Merged(values, {{"uses", DescribeUses(uses)}}));
    const bool makes_view = table.view && (uses & use::kWrites) != 0;
    if ((uses & (use::kCheck | use::kAdds)) == 0 && !makes_view) continue;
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
    for (const auto& [id, uses] : table.written_by) {
      const Result* result = results->Find(id);
      if (result == nullptr || runs.size() == RowsShown(visit)) continue;
      runs.emplace_back(Merged(Merged(LoadValues(load), StepValues(id, result->state)),
                               {{"rows", result->rows ? Count(*result->rows) : "–"}}));
    }
  }
  return runs;
}

// Rows are counted by step, and only the last loads are read. A step that runs seldom, or has been
// failing, last committed before those.
absl::StatusOr<std::string> LastWritten(const Visit& visit, const TableStanding& table) {
  if (table.written_by.empty()) return "no step of this plan fills it";
  if (!table.last_run) return "never";
  WL_ASSIGN(History history, ReadHistory(visit.reader, {}, {RowsShown(visit)}));
  if (history.more && table.last_load < history.loads.front().number) {
    WL_ASSIGN(history, ReadHistory(visit.reader, {}, {RowsShown(visit), table.last_load + 1}));
  }
  bool counted = true;
  for (const replay::Load& load : std::views::reverse(history.loads)) {
    WL_ASSIGN(const auto results, visit.results.Of(visit.reader, load));
    for (const auto& [id, uses] : table.written_by) {
      const Result* result = results->Find(id);
      if (result == nullptr || !result->good_duration) continue;
      counted = counted && result->rows.has_value();
      if (!result->changed_rows) continue;
      const replay::StepState& step = visit.reader.state().Of(id);
      const bool several = visit.reader.state().EffectsOf(id).With(use::kWrites).size() > 1;
      return fmt::format(
          "{}, in load {}{}{}",
          Ago(step.receipt.load == load.number || load.ended == 0 ? step.last_successful
                                                                  : load.ended,
              visit.now),
          load.number, counted ? "" : " or later",
          several ? fmt::format("; {} counts the rows of all its tables together", id) : "");
    }
  }
  if (!counted || history.loads.empty()) return "not known: no rows were counted";
  return fmt::format("no rows since load {} started, at {}", history.loads.front().number,
                     Moment(history.loads.front().started));
}

}  // namespace

absl::StatusOr<std::string> Tables(const Visit& visit) {
  WL_ASSIGN(const TableMap map, MapOf(visit));
  std::vector<int> kept;
  for (int i = 0; i < std::ssize(map.tables()); ++i) {
    if (Keeps(visit, map.tables()[i].table, map.tables()[i].state)) kept.push_back(i);
  }
  List rows;
  for (const int index : PageOf(visit, kept)) {
    const TableStanding& table = map.tables()[index];
    rows.emplace_back(Merged(TableValues(table), {{"age", AgeOf(table, visit.now)},
                                                  {"writers", StepLinks(table.written_by)},
                                                  {"readers", StepLinks(table.read_by)}}));
  }
  return RenderFor(visit, "tables",
                   {{"drawing", map.Drawing(kept, visit.now)},
                    {"rows", rows},
                    {"known", !map.tables().empty()},
                    {"text", visit.filter},
                    {"remark", UnknownRemark(map)},
                    {"pager", StepPager(visit, kept.size(), "tables?", "table")}});
}

absl::StatusOr<std::string> OneTable(const Visit& visit, const std::string& name) {
  WL_ASSIGN(const TableMap map, MapOf(visit));
  const auto found = std::ranges::find(map.tables(), name, &TableStanding::table);
  if (found == map.tables().end())
    return absl::NotFoundError(fmt::format("no step reads or writes a table `{}`", name));
  const TableStanding& table = *found;
  const auto index = static_cast<int>(found - map.tables().begin());
  List facts;
  if (table.loaded_to) facts.push_back(Fact("Loaded up to", Ago(*table.loaded_to, visit.now)));
  if (table.last_run) facts.push_back(Fact("Last run", Ago(*table.last_run, visit.now)));
  WL_ASSIGN(const std::string written, LastWritten(visit, table));
  facts.push_back(Fact("Last written", written));
  AddFlaws(visit, table, facts);
  WL_ASSIGN(Object values, UserValues(visit, map, table));
  WL_ASSIGN(const List runs, RunsOf(visit, table));
  return RenderFor(visit, "table",
                   Merged(Merged(TableValues(table), std::move(values)),
                          {{"facts", facts},
                           {"drawing", map.Drawing({index}, visit.now)},
                           {"remark", UnknownRemark(map)},
                           {"runs", runs}}));
}

}  // namespace windlass::audit::html
