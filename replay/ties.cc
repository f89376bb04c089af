#include "replay/ties.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <unordered_map>

namespace windlass::replay {
namespace {

// Whether it takes the rows out of a table as it reads them, so that it can do so only once.
bool DrainsATable(const Effects& effects) {
  return std::ranges::any_of(effects.tables, [](const auto& table) {
    const Uses uses = table.second;
    return (uses & use::kRead) != 0 && (uses & use::kAdds) == 0 &&
           (uses & (use::kDelete | use::kEmpty | use::kUpdate)) != 0;
  });
}

class TieFinder {
 public:
  TieFinder(const State& state, const Graph& graph) : state_(state), graph_(graph) {}

  // In running order.
  void Visit(int node) {
    const Planned& planned = PlannedAt(node);
    if (planned.kind != StepKind::Windowed || planned.timeless) return;
    const Effects& effects = state_.EffectsOf(planned.id);
    if (!planned.into.empty() && planned.source.empty() && !effects.binds_window &&
        effects.With(use::kRead).empty()) {
      for (const int before : planned.after) {
        const Planned& other = state_.outline->steps[before];
        if (other.enabled && !other.atomic) Tie(graph_.NodeOf(before), node);
      }
    }
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & use::kView) != 0) continue;
      Users& users = tables_[name];
      if (use::OnlyReads(uses)) {
        Read(node, effects, uses, users);
      } else if ((uses & use::kRejects) == 0) {
        Write(node, effects, uses, users);
      }
    }
  }

  std::vector<std::pair<int, int>> Finish() && { return {ties_.begin(), ties_.end()}; }

 private:
  // The nodes so far.
  struct Users {
    std::vector<int> adders;
    std::vector<int> expirers;
    std::vector<int> takers;
    int batcher = -1;  // the last that fills it anew; windows are the staging tables' business
    bool refilled = false;
  };

  const Planned& PlannedAt(int node) const { return graph_.PlannedOf(graph_.nodes()[node]); }
  Time WatermarkAt(int node) const {
    return WatermarkOf(PlannedAt(node), state_.Of(PlannedAt(node).id));
  }
  void Tie(int first, int second) {
    if (MayShareRows(PlannedAt(first), PlannedAt(second))) ties_.emplace(first, second);
  }

  void Read(int node, const Effects& effects, Uses uses, Users& users) {
    for (const int expirer : users.expirers) Tie(expirer, node);
    const bool takes_once = (uses & use::kTakesOnce) != 0;
    if (takes_once && !users.refilled) users.takers.push_back(node);
    // One that binds its window, and finds all rows each time, keeps snapshots.
    if (users.batcher >= 0 && ((takes_once && !effects.binds_window) ||
                               DrainsATable(state_.EffectsOf(PlannedAt(users.batcher).id)))) {
      Tie(users.batcher, node);
    }
  }

  void Write(int node, const Effects& effects, Uses uses, Users& users) {
    if ((uses & use::kRewrites) != 0) {
      for (const int taker : users.takers) {
        Tie(taker, node);
        if (WatermarkAt(taker) <= WatermarkAt(node) || (uses & use::kExpires) != 0) continue;
        for (const int adder : users.adders) Tie(adder, node);
      }
    }
    if ((uses & use::kAdds) != 0) users.adders.push_back(node);
    if ((uses & use::kExpires) != 0) users.expirers.push_back(node);
    if ((uses & use::kEmpty) != 0) users.refilled = true;
    if ((uses & use::kAnyhow) != 0 || ((uses & use::kEmpty) != 0 && !effects.binds_window)) {
      users.batcher = node;
    }
  }

  const State& state_;
  const Graph& graph_;
  std::unordered_map<std::string_view, Users> tables_;
  std::set<std::pair<int, int>> ties_;
};

}  // namespace

std::vector<std::pair<int, int>> HazardTies(const State& state, const Graph& graph,
                                            const Dependencies& dependencies) {
  TieFinder finder(state, graph);
  for (const int vertex : dependencies.order()) {
    if (dependencies.IsNode(vertex)) finder.Visit(vertex);
  }
  return std::move(finder).Finish();
}

}  // namespace windlass::replay
