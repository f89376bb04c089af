// Which steps of the running load can start.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "replay/graph.h"

namespace windlass::replay {

// A cache that makes a decision cost the same in a plan of any size: a new Agenda always gives the
// same answers as one that has followed the state. It serves one State object.
class Agenda {
 public:
  // Brings it up to `state`, whose newest load is running. Call it before anything else.
  void Follow(const State& state, Time now);

  const Graph& graph() const { return *graph_; }
  int running() const { return running_; }
  // How many nodes are done or had nothing to do.
  size_t done() const { return done_count_; }
  bool all_done() const { return done_count_ == graph_->nodes().size(); }

  // The first node that can start now.
  std::optional<int> Pick();
  // When the next retry is due.
  std::optional<Time> next_retry() const;

 private:
  void Rebuild(const State& state);
  // Files a node that waits for nothing under what it is doing.
  void File(const State& state, int index);
  void Finish(int index);
  void Release(int index);
  void Drain(const State& state);

  std::optional<Graph> graph_;
  std::int64_t revision_ = 0;

  std::vector<int> waits_;  // for each node: its barrier, and its `after`, while not done
  std::vector<bool> done_;
  size_t done_count_ = 0;
  size_t first_open_ = 0;

  std::vector<int> released_;  // to be filed
  std::set<int> ready_;
  std::set<std::pair<Time, int>> retrying_;
  std::vector<int> watched_;  // running, or picked
  int running_ = 0;
};

}  // namespace windlass::replay
