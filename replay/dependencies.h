// The one rule, as a graph: a step never loads time that an enabled step it depends on lacks.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "plan/plan.h"
#include "replay/graph.h"
#include "replay/state.h"

namespace windlass::replay {

class Staging;

// How far a step gets, and what keeps it from getting further.
struct Reach {
  Time to = kNever;
  int by = -1;     // the node that holds it back, if one does
  int cause = -1;  // where following `by` ends: the node itself, if none holds it back
};

// The indexes in their own order, but each behind those that `after` lists for it.
std::vector<int> AfterOrder(const std::vector<std::vector<int>>& after);

// One project's steps are taken to touch no other project's rows.
bool MayShareRows(const Planned& one, const Planned& other);
bool MayShareRows(const plan::Step& one, const plan::Step& other);

// What each enabled node of a Graph depends on:
//   - the steps in its `after`, and for a partition its cube;
//   - the earlier steps that write a table which it needs, from the last one that empties it;
//   - for the order of changes to one table: the earlier steps whose rows it may delete or change,
//     those that may do so to its own, and those that read what it takes away;
//   - by presumption: the setup steps; all earlier steps if its reads are unknown; and, if it
//     needs any table, those whose writes are unknown.
//
// The first vertices are the nodes. Each further one stands for several nodes, such as a table's
// writers so far, so that the edges grow in step with the plan. There is no cycle.
class Dependencies {
 public:
  struct Options {
    bool presumed = true;
    bool changes_in_order = true;
    const Staging* staging = nullptr;  // if set, steps also depend on those that it has them await
  };
  Dependencies(const State& state, const Graph& graph, Options options);

  int size() const { return static_cast<int>(needs_.size()); }
  bool IsNode(int vertex) const { return vertex < nodes_; }
  const std::vector<int>& NeedsOf(int vertex) const { return needs_[vertex]; }
  // The enabled nodes and the further vertices, each after all that it needs.
  const std::vector<int>& order() const { return order_; }

  // Mark the nodes that depend on a marked one, or that a marked one depends on, directly or not.
  std::vector<bool> WithDownstream(std::vector<bool> marked) const;
  std::vector<bool> WithUpstream(std::vector<bool> marked) const;

  // How far a node gets if all that it depends on gets to `most`. It never falls as `most` rises.
  using Rule = std::function<Time(int node, Time most)>;
  // By node, the later nodes that it may not pass, as a staging step may not pass its readers.
  using Ties = std::map<int, std::vector<int>>;
  // The furthest that each node gets under `rule`.
  std::vector<Reach> Spread(const Rule& rule, const Ties& ties = {}) const;

 private:
  // Makes `group` stand for `node` too, and leaves the vertex that it was as it is.
  void Join(int& group, int node);
  struct Group;
  void Join(Group& group, int node, const Planned& planned);
  void Need(const Group& group, int node, const Planned& planned);
  struct TableUsers;
  void OrderChanges(TableUsers& users, int node, const Planned& planned, Uses uses);

  int nodes_ = 0;
  std::vector<std::vector<int>> needs_;
  std::vector<int> order_;
};

}  // namespace windlass::replay
