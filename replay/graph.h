// The steps of a load, partitions included, what each waits for, and what each has left to do.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"
#include "replay/identity.h"
#include "replay/state.h"

namespace windlass::replay {

// Whether the load moves watermarks: a regular or catch-up load whose window is not empty.
bool HasNewWindow(const Load& load);

// Whether the load's own lists leave the step out altogether.
bool LeavesOut(const Load& load, const std::string& id);

// Whether every index in the outline is in range.
bool IsSound(const Outline& outline);

Time WatermarkOf(const Planned& planned, const StepState& step);
Time WatermarkOf(const State& state, const plan::Step& step);

// How far the step has come in a restate that began at `from`.
Time RestatedUpTo(const StepState& step, Time from);

// Work outside a transaction was cut short, and may not simply run again.
bool IsInDoubt(const Planned& planned, const StepState& step);

// Whether its own receipt alone says if it has work in a load, whatever other steps commit.
bool IsDueByItsWindow(const Planned& planned);

struct Node {
  std::string id;
  int planned = 0;  // index into the outline; for a partition, its cube's
  int part = 0;
  int barrier = 0;             // it waits for the nodes before this one, and for its Dependencies
  std::vector<int> followers;  // those that name it in `after`
  // It does nothing in the newest load: that leaves it out, or it may not load that far.
  bool left_out = false;
};

// A picture of one state, good until State::revision changes.
class Graph {
 public:
  explicit Graph(const State& state);

  const std::vector<Node>& nodes() const { return nodes_; }
  const Planned& PlannedOf(const Node& node) const { return outline_->steps[node.planned]; }
  // The node of the step at this index of the outline.
  int NodeOf(int planned) const {
    return planned < first_virtual_ ? planned : planned + partitions_;
  }
  // The nodes whose barrier is `index`, for 0 <= index <= nodes().size().
  const std::vector<int>& Behind(size_t index) const { return behind_[index]; }

  // Whether the node has work left in the newest load, which exists.
  bool IsDue(const State& state, const Node& node) const;
  // Its window there; empty for steps without a watermark.
  Window WindowOf(const State& state, const Node& node) const;

  // Whether the node calls for a load even when there is no new window: a setup step that is due,
  // or a report older than its facts or its definition.
  bool IsOutdated(const State& state, const Node& node) const;

  // Whether it failed in a load that was closed without it, and has not made up for that.
  bool IsFailing(const State& state, const Node& node) const;
  // Whether the work in which it failed is still to be done. Only that holds other steps back: a
  // window that it failed to stage again, or that another host has discarded, is not.
  bool OwesFailedWork(const State& state, const Node& node) const;

  // Marks the enabled nodes that wait for any of `seeds`, directly or not.
  std::vector<bool> Dependants(std::vector<int> seeds) const;

 private:
  void AddPartitions(const State& state);
  void FindLeftOut(const State& state);
  // Its definition has changed; or it is timeless, and a step that it waits for has run since.
  bool IsModelOutdated(const State& state, const Planned& planned) const;

  std::shared_ptr<const Outline> outline_;
  std::vector<Node> nodes_;
  std::vector<std::vector<int>> behind_;
  int first_virtual_ = 0;
  int partitions_ = 0;
  std::int64_t newest_definition_ = 0;  // the event at which a cube was last defined
};

}  // namespace windlass::replay
