#include "replay/dependencies.h"

#include <string_view>
#include <unordered_map>
#include <utility>

#include "replay/flow.h"
#include "replay/staging.h"

namespace windlass::replay {
namespace {

// For each node, the enabled ones that the plan or its staging tables have it wait for.
std::vector<std::vector<int>> NamedNeeds(const Graph& graph, const Staging* staging) {
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<std::vector<int>> needs(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto add = [&](int planned) {
      const int node = graph.NodeOf(planned);
      if (graph.PlannedOf(nodes[node]).enabled) needs[i].push_back(node);
    };
    if (nodes[i].part != 0) {
      add(nodes[i].planned);
      continue;
    }
    for (const int before : graph.PlannedOf(nodes[i]).after) add(before);
    if (staging == nullptr) continue;
    for (const int before : staging->RoleOf(nodes[i].planned).waits) add(before);
  }
  return needs;
}

}  // namespace

// Vertices that stand for the nodes so far; -1 while there are none.
struct Dependencies::Group {
  int all = -1;
  int general = -1;  // those without a project
  std::map<std::string_view, int> by_project;
};

struct Dependencies::TableUsers {
  int writers = -1;
  Group readers;
  Group unbounded;  // readers
  Group adders;
  Group changers;  // of rows that may be another step's
};

std::vector<int> AfterOrder(const std::vector<std::vector<int>>& after) {
  std::vector<int> order;
  std::vector<bool> seen(after.size());
  std::vector<std::pair<int, size_t>> path;  // a node, and how many of its `after` are placed
  for (int first = 0; first < std::ssize(after); ++first) {
    if (!seen[first]) path.emplace_back(first, 0);
    while (!path.empty()) {
      const auto [node, placed] = path.back();
      seen[node] = true;
      if (placed == after[node].size()) {
        order.push_back(node);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      if (const int before = after[node][placed]; !seen[before]) path.emplace_back(before, 0);
    }
  }
  return order;
}

bool MayShareRows(const Planned& one, const Planned& other) {
  return one.project.empty() || other.project.empty() || one.project == other.project;
}

bool MayShareRows(const plan::Step& one, const plan::Step& other) {
  return one.project < 0 || other.project < 0 || one.project == other.project;
}

Dependencies::Dependencies(const State& state, const Graph& graph, Options options)
    : nodes_(static_cast<int>(graph.nodes().size())), needs_(NamedNeeds(graph, options.staging)) {
  std::unordered_map<std::string_view, TableUsers> tables;
  int all = -1;
  int setups = -1;
  int unknown_writers = -1;
  for (const int node : AfterOrder(needs_)) {
    const Planned& planned = graph.PlannedOf(graph.nodes()[node]);
    if (!planned.enabled) continue;
    const Effects& effects = state.EffectsOf(planned.id);
    const auto need = [&](int vertex) {
      if (vertex >= 0) needs_[node].push_back(vertex);
    };
    order_.push_back(node);
    bool needs_a_table = false;
    for (const auto& [name, uses] : effects.tables) {
      TableUsers& users = tables[name];
      if (NeedsWriters(uses)) {
        need(users.writers);
        needs_a_table = true;
      }
      if (options.changes_in_order) OrderChanges(users, node, planned, uses);
      // Nothing is left of the earlier writers, and this step has its own order with them.
      if (planned.kind == StepKind::Windowed &&
          (uses & (use::kEmpty | use::kView)) == use::kEmpty) {
        users.writers = -1;
      }
      if ((uses & (use::kWrites | use::kMayMake)) != 0) Join(users.writers, node);
    }
    if (!options.presumed) continue;
    need(effects.reads_unknown ? all : setups);
    if (needs_a_table) need(unknown_writers);
    Join(all, node);
    if (planned.kind == StepKind::Setup) Join(setups, node);
    if (effects.writes_unknown) Join(unknown_writers, node);
  }
}

void Dependencies::Join(int& group, int node) {
  if (group < 0) {
    group = node;
    return;
  }
  needs_.push_back({group, node});
  group = size() - 1;
  order_.push_back(group);
}

void Dependencies::Join(Group& group, int node, const Planned& planned) {
  Join(group.all, node);
  if (!planned.project.empty()) {
    Join(group.by_project.try_emplace(planned.project, -1).first->second, node);
  } else if (group.by_project.empty()) {
    group.general = group.all;
  } else {
    Join(group.general, node);
  }
}

void Dependencies::Need(const Group& group, int node, const Planned& planned) {
  const auto own = group.by_project.find(planned.project);
  for (const int vertex : {planned.project.empty() ? group.all : group.general,
                           own == group.by_project.end() ? -1 : own->second}) {
    if (vertex >= 0) needs_[node].push_back(vertex);
  }
}

// Steps that only add rows, or replace their own, may go in any order.
void Dependencies::OrderChanges(TableUsers& users, int node, const Planned& planned, Uses uses) {
  if (planned.kind != StepKind::Windowed || (uses & (use::kView | use::kRejects)) != 0) return;
  const bool adds = (uses & use::kAdds) != 0;
  const bool only_changes = !adds && (uses & (use::kDelete | use::kEmpty | use::kUpdate)) != 0;
  const bool changes =
      only_changes ||
      (uses & (use::kEmpty | use::kUpdate | use::kDeletesOthers | use::kExpires)) != 0;
  if (!adds && (uses & (use::kDelete | use::kEmpty)) != 0) {
    if (users.readers.all >= 0) needs_[node].push_back(users.readers.all);
  } else if (only_changes || (uses & use::kExpires) != 0) {
    Need(users.readers, node, planned);
  } else if ((uses & use::kRewrites) != 0) {
    Need(users.unbounded, node, planned);
  }
  if (adds || changes) Need(users.changers, node, planned);
  if (changes) Need(users.adders, node, planned);

  if (adds || changes) Join(changes ? users.changers : users.adders, node, planned);
  if ((uses & use::kRead) != 0) Join(users.readers, node, planned);
  if ((uses & use::kUnbounded) != 0) Join(users.unbounded, node, planned);
}

std::vector<bool> Dependencies::WithDownstream(std::vector<bool> marked) const {
  marked.resize(size());
  for (const int vertex : order_) {
    for (const int need : needs_[vertex]) marked[vertex] = marked[vertex] || marked[need];
  }
  marked.resize(nodes_);
  return marked;
}

std::vector<bool> Dependencies::WithUpstream(std::vector<bool> marked) const {
  marked.resize(size());
  for (auto vertex = order_.rbegin(); vertex != order_.rend(); ++vertex) {
    if (!marked[*vertex]) continue;
    for (const int need : needs_[*vertex]) marked[need] = true;
  }
  marked.resize(nodes_);
  return marked;
}

std::vector<Reach> Dependencies::Spread(const Rule& rule, const Ties& ties) const {
  std::vector<Reach> reach(size());
  // Each pass only lowers them, and one is enough without ties.
  for (bool lowered = true; std::exchange(lowered, false);) {
    for (const int vertex : order_) {
      Reach most;
      const auto bound = [&](const std::vector<int>& others) {
        for (const int other : others) {
          if (reach[other].to >= most.to) continue;
          most = reach[other];
          if (IsNode(other)) most.by = other;
        }
      };
      bound(needs_[vertex]);
      if (!IsNode(vertex)) {
        reach[vertex] = most;
        continue;
      }
      if (const auto tied = ties.find(vertex); tied != ties.end()) bound(tied->second);
      const Time alone = rule(vertex, kNever);
      if (most.to != kNever) most.to = rule(vertex, most.to);
      if (most.to >= alone) most = {.to = alone, .cause = vertex};
      if (most.to >= reach[vertex].to) continue;
      reach[vertex] = most;
      lowered = !ties.empty();
    }
  }
  reach.resize(nodes_);
  return reach;
}

}  // namespace windlass::replay
