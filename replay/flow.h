// How rows flow between the plan's steps: who writes and reads each table, and who depends on whom.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/effects.h"
#include "replay/state.h"

namespace windlass::replay {

// Whether a step that uses a table so depends on those that write it.
bool NeedsWriters(Uses uses);

// A picture of one state's plan and effects; the state outlives it. Steps are indexes into the
// outline, disabled ones included.
//
// A step depends on an earlier one whose tables it needs (use::kNeeds) or only deletes some rows
// from, and on those in its `after`. One whose reads are unknown depends on all earlier steps. One
// that needs any table depends on every earlier step whose writes are unknown. Building the
// picture, and each walk through it, takes time in step with the number of tables that the steps
// list.
class Flow {
 public:
  struct Table {
    std::vector<int> writers;  // in the plan's order, as are the readers
    std::vector<int> readers;
  };

  explicit Flow(const State& state);
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  const Effects& EffectsOf(int step) const { return *effects_[step]; }
  const std::map<std::string_view, Table>& tables() const { return tables_; }
  // Without steps for a table that none lists.
  const Table& Of(std::string_view table) const;

  // Marks the steps that depend on any of `seeds`, directly or not. A seed is marked only if it
  // depends on another.
  std::vector<bool> Downstream(std::vector<int> seeds) const;

 private:
  std::shared_ptr<const Outline> outline_;
  std::vector<const Effects*> effects_;
  std::map<std::string_view, Table> tables_;
  Table unknown_reads_;   // stands for whatever those steps read, so every step writes it
  Table unknown_writes_;  // stands for whatever those steps write
  std::vector<std::vector<const Table*>> writes_;  // by step, like the next
  std::vector<std::vector<int>> followers_;        // those that name it in `after`
};

}  // namespace windlass::replay
