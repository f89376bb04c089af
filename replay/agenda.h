// Which steps of the running load can start.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "replay/dependencies.h"
#include "replay/graph.h"
#include "replay/staging.h"

namespace windlass::replay {

// A cache that makes a decision cost the same in a plan of any size: a new Agenda always gives the
// same answers as one that has followed the state. It serves one State object.
class Agenda {
 public:
  // Brings it up to `state`, whose newest load is running. Call it before anything else.
  void Follow(const plan::Plan& plan, const State& state, Time now);

  const Graph& graph() const { return *graph_; }
  const Staging& staging() const { return *staging_; }
  // The first mistake in how the plan uses its staging tables, if there is one.
  const std::optional<Refusal>& mistake() const { return mistake_; }
  int running() const { return running_; }
  // How many nodes are done or had nothing to do.
  size_t done() const { return done_count_; }
  bool all_done() const { return done_count_ == graph_->nodes().size(); }

  // Whether a failed node holds back only those that depend on it, and all of them count as done.
  bool isolates() const { return isolates_; }
  // Those of them that have failed themselves, are in doubt, or could not start.
  const std::vector<int>& failed() const { return failed_; }

  // Whether the node had work in this load, and a failure has kept it from that.
  bool IsPassedOver(const State& state, int index) const {
    return done_[index] && graph_->IsDue(state, graph_->nodes()[index]);
  }

  // The first node that can start now.
  std::optional<int> Pick();
  // Supposes that the node just picked succeeds, and picks the next one if it `fits`. Follow takes
  // that back if it has not come true.
  std::optional<int> PickBehind(const State& state, const std::function<bool(int)>& fits);
  // The node just picked cannot start in this load after all.
  void Drop(const State& state);
  // This step runs out of turn, to stage a window for the node just picked. Nothing else may start
  // while it does.
  void Restage(int index) { restaging_ = index; }
  bool restaging() const { return restaging_ >= 0; }
  // When the next retry is due.
  std::optional<Time> next_retry() const;

 private:
  void Rebuild(const plan::Plan& plan, const State& state);
  // Files a node that waits for nothing under what it is doing.
  void File(const State& state, int index);
  void Fail(const State& state, int index);
  // `lacks_from` is as in `lacking_`, for the node itself.
  void Finish(int index, Time lacks_from);
  void Pass(int vertex, Time lacks_from);
  void AddDependencies(const plan::Plan& plan, const State& state);
  void Release(int index);
  void Drain(const State& state);

  std::optional<Graph> graph_;
  std::optional<Staging> staging_;
  std::optional<Refusal> mistake_;
  std::int64_t revision_ = 0;

  bool isolates_ = false;
  std::vector<int> failed_;

  // By vertex of the Dependencies: its needs that are not done, and a node's barrier.
  std::vector<int> waits_;
  std::vector<std::vector<int>> users_;  // those that need it
  std::vector<Time> lacking_;            // the first time that a failure has kept from its needs
  std::vector<bool> done_;
  size_t done_count_ = 0;
  size_t first_open_ = 0;

  std::vector<int> released_;  // to be filed
  std::set<int> ready_;
  std::set<std::pair<Time, int>> retrying_;
  std::vector<int> watched_;   // running, or picked
  std::vector<int> supposed_;  // counted as done before they have run
  int running_ = 0;
  int restaging_ = -1;
};

}  // namespace windlass::replay
