#include "audit/html/lineage.h"

#include <algorithm>
#include <array>

#include "audit/html/layout.h"
#include "audit/status.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr size_t kMostNodesDrawn = 1000;

std::string_view WorseState(std::string_view one, std::string_view other) {
  constexpr auto kWorstFirst =
      std::to_array<std::string_view>({"in_doubt", "failed", "interrupted", "stopped", "stale",
                                       "warning", "running", "queued", "completed"});
  return std::ranges::find(kWorstFirst, other) < std::ranges::find(kWorstFirst, one) ? other : one;
}

// The end of a long name tells it from its neighbours.
std::string NodeLabel(std::string_view name) {
  constexpr size_t kLongest = 21;
  if (name.size() <= kLongest) return std::string(name);
  name.remove_prefix(name.size() - kLongest + 1);
  while ((name.front() & 0xC0) == 0x80 && name.size() > 1) name.remove_prefix(1);
  return fmt::format("…{}", name);
}

// Marks what `from` leads to, along the arrows or against them.
void MarkReached(const std::vector<std::pair<int, int>>& arrows, std::vector<int> from, bool along,
                 std::vector<bool>& marked) {
  std::vector<std::vector<int>> next(marked.size());
  for (const auto& [tail, head] : arrows) next[along ? tail : head].push_back(along ? head : tail);
  while (!from.empty()) {
    const int node = from.back();
    from.pop_back();
    for (const int other : std::exchange(next[node], {})) {
      marked[node] = marked[other] = true;
      from.push_back(other);
    }
  }
}

// As the `d` of an SVG path. Numbers need no escaping.
std::string PathOf(const Layout& layout, bool backward) {
  constexpr int kHead = 6;
  std::string path;
  for (const auto& [from, to, last] : layout.pieces) {
    if ((to.x < from.x) != backward) continue;
    const int bend = std::clamp((to.x - from.x) / 2, -40, 40);
    path += fmt::format("M{} {}C{} {} {} {} {} {}", from.x, from.y, from.x + bend, from.y,
                        to.x - bend, to.y, to.x, to.y);
    const int head = backward ? kHead : -kHead;
    if (last) path += fmt::format("m{} -3l{} 3l{} 3", head, -head, head);
  }
  return path;
}

}  // namespace

TableMap::TableMap(const Reader& reader, const Evidence& evidence, Time now) {
  std::set<std::string_view> stale;
  for (const StepStanding& step : evidence.status.steps) {
    if (IsStale(step, evidence, now)) stale.insert(step.id);
  }
  for (const replay::StepView& view : replay::Describe(reader.state())) {
    std::string_view& state = states_.emplace(view.planned->id, "disabled").first->second;
    const bool warned =
        view.status == replay::StepStatus::Completed && !view.state->warning.empty();
    state = WorseState(state, warned ? "warning" : replay::Name(view.status));
    if (stale.contains(view.id)) state = WorseState(state, "stale");
  }
  replay::Lineage lineage = replay::LineageOf(reader.state());
  unknown_.insert(lineage.unknown_reads.begin(), lineage.unknown_reads.end());
  unknown_.insert(lineage.unknown_writes.begin(), lineage.unknown_writes.end());
  tables_.reserve(lineage.tables.size());
  for (replay::TableLineage& listed : lineage.tables) {
    TableStanding& table = tables_.emplace_back(TableStanding{std::move(listed)});
    for (const auto& [id, uses] : table.written_by) {
      if (StateOf(id) == "disabled") continue;
      table.state = WorseState(table.state, StateOf(id));
      const replay::StepState& step = reader.state().Of(id);
      const std::optional<Time> instant = InstantOf(step.receipt);
      if (const std::optional<Time> loaded_to = instant ? instant : step.receipt.watermark) {
        table.loaded_to = std::min(*loaded_to, table.loaded_to.value_or(kNever));
      }
      if (step.last_successful > table.last_run.value_or(0)) table.last_run = step.last_successful;
    }
  }
  AddArrows();
}

void TableMap::AddArrows() {
  struct Ends {
    std::vector<int> read;
    std::vector<int> written;
  };
  std::map<std::string_view, Ends> steps;
  for (int table = 0; table < std::ssize(tables_); ++table) {
    for (const auto& [id, uses] : tables_[table].written_by) steps[id].written.push_back(table);
    for (const auto& [id, uses] : tables_[table].read_by) {
      if ((uses & use::kRead) != 0 && (uses & use::kWrites) == 0) steps[id].read.push_back(table);
    }
  }
  for (auto& [id, ends] : steps) {
    if (ends.read.size() > 1 && ends.written.size() > 1) {
      const auto junction = static_cast<int>(tables_.size() + junctions_.size());
      junctions_.push_back(id);
      for (const int from : ends.read) arrows_.emplace_back(from, junction);
      ends.read = {junction};
    }
    for (const int from : ends.read) {
      for (const int to : ends.written) arrows_.emplace_back(from, to);
    }
  }
}

Data TableMap::Drawing(const std::vector<int>& chosen, Time now) const {
  std::vector<bool> drawn(tables_.size() + junctions_.size());
  MarkReached(arrows_, chosen, true, drawn);
  MarkReached(arrows_, chosen, false, drawn);
  std::vector<int> nodes;
  std::vector<int> places(drawn.size(), -1);
  for (int node = 0; node < std::ssize(drawn); ++node) {
    if (!drawn[node]) continue;
    places[node] = static_cast<int>(nodes.size());
    nodes.push_back(node);
  }
  if (nodes.empty()) return false;
  if (nodes.size() > kMostNodesDrawn) return Object{{"too_many", Count(std::ssize(nodes))}};
  std::vector<std::pair<int, int>> arrows;
  for (const auto& [from, to] : arrows_) {
    if (drawn[from] && drawn[to]) arrows.emplace_back(places[from], places[to]);
  }
  const Layout layout = LayOut(static_cast<int>(nodes.size()), arrows);
  List boxes;
  for (const int node : nodes) {
    const bool is_table = node < std::ssize(tables_);
    const std::string_view name =
        is_table ? std::string_view(tables_[node].table) : junctions_[node - tables_.size()];
    const std::string_view state = is_table ? tables_[node].state : StateOf(name);
    const std::string age = is_table ? AgeOf(tables_[node], now) : "";
    const bool marked = chosen.size() < tables_.size() && std::ranges::binary_search(chosen, node);
    const Layout::Point corner = layout.nodes[places[node]];
    boxes.emplace_back(Object{
        {"href", (is_table ? "table?name=" : "step?id=") + Encoded(name)},
        {"classes", fmt::format("{}{}{}", state.empty() ? "outside" : state,
                                is_table ? "" : " junction", marked ? " chosen" : "")},
        {"place", fmt::format("left:{:.3f}%;top:{}px", 100.0 * corner.x / layout.width, corner.y)},
        {"label", NodeLabel(name)},
        {"tip", fmt::format("{}: {}{}", name, state.empty() ? "no step fills it" : StateName(state),
                            age.empty() ? "" : ", " + age)}});
  }
  return Object{{"too_many", false},
                {"width", std::to_string(layout.width)},
                {"node_share", fmt::format("{:.3f}", 100.0 * Layout::kNodeWidth / layout.width)},
                {"height", std::to_string(layout.height)},
                {"forward", PathOf(layout, false)},
                {"backward", PathOf(layout, true)},
                {"boxes", boxes}};
}

std::string AgeOf(const TableStanding& table, Time now) {
  if (table.loaded_to) return Age(now - *table.loaded_to) + " old";
  return table.last_run ? fmt::format("ran {} ago", Age(now - *table.last_run)) : "";
}

}  // namespace windlass::audit::html
