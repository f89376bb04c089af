// Compares every table with a plain recomputation from the source.
//
// A table never holds a row twice, nor one from beyond its watermark, and a cube always equals the
// GROUP BY of its facts. A table lacks no row either, apart from those in Node::excused: rows that
// came after their window was loaded, rows in a gap, and rows that were missing when a warning
// named the step or its table. A `restate` or `reset` that exits 0 ends the excuse.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/real_sql/host.h"
#include "tests/real_sql/warehouse.h"

namespace windlass::real_sql {

class Oracle {
 public:
  Oracle(Design& design, const Orders& orders, Warehouse& warehouse)
      : design_(design), orders_(orders), warehouse_(warehouse) {}

  // Of every command, also one that was killed.
  void Hear(const Outcome& outcome);

  // The table, and those downstream, may lack these rows.
  void Excuse(Node& node, Mask rows);
  // After `discard`.
  void ExcuseGaps();

  // After `restate` of these steps has exited 0. `said` is where it may have named stale steps.
  void Restated(const std::vector<Step>& steps, Window range, const std::string& said);
  // After `reset` has exited 0. It reloads these steps and those that depend on them.
  void Reset(const std::vector<Step>& steps);

  // After a `run` of the plan has exited 0.
  void Check(int plan, Time until);

 private:
  Mask GapsOf(const Node& node);
  Mask LoadedBy(const Node& node);
  Mask InputExcuse(const Node& node) const {
    return node.input < 0 ? 0 : design_.nodes[node.input].excused;
  }
  bool Names(const std::string& text, const Node& node) const;
  bool Warned(const Node& node) const;
  Mask Contents(const Node& node, const std::string& table);
  Mask Missing(const Node& node, Mask held, Mask due) const;
  void CheckTable(Node& node, const std::string& table, const Step& step, Time watermark);
  void CheckCube(const Node& node);

  Design& design_;
  const Orders& orders_;
  Warehouse& warehouse_;
  std::map<int, std::string> warnings_;  // by node: all since its table was last found right
};

}  // namespace windlass::real_sql
