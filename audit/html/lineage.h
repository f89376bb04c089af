// The warehouse's tables as the pages show them: how each stands, and how rows flow between them.
// Only for the files of this folder.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/html/parts.h"
#include "audit/status.h"
#include "replay/flow.h"

namespace windlass::audit::html {

struct TableStanding {
  std::string_view name;
  bool view = false;
  // Indexes into the outline. A setup step that only makes the table is not among them.
  std::vector<int> fillers;
  std::string_view state;            // the worst of its enabled fillers'; empty if it has none
  std::optional<Time> loaded_to;     // their lowest watermark
  std::optional<Time> last_written;  // their newest success
};

// It goes by the steps' effects alone, whatever their actions. Points into the reader's state.
class TableMap {
 public:
  explicit TableMap(const Reader& reader);

  const replay::Flow& flow() const { return flow_; }
  const std::vector<TableStanding>& tables() const { return tables_; }  // by name
  // The place in tables(), or -1.
  int Find(std::string_view name) const;
  // Of a step of the outline; a cube is as its worst partition.
  std::string_view StateOf(int step) const { return states_[step]; }

  // For lineage.html: the `chosen` tables, and all that feed them or that they feed. Tables without
  // an arrow are left out, and with none left it is false.
  Data Drawing(const std::vector<int>& chosen, Time now) const;

 private:
  void AddArrows(int step);

  const replay::State& state_;
  const replay::Flow flow_;
  std::vector<std::string_view> states_;
  std::vector<TableStanding> tables_;
  // Nodes are the tables, then the steps that both read and write several, as junctions.
  std::vector<int> junctions_;
  std::vector<std::pair<int, int>> arrows_;
};

// "5m", by its watermark or else its last write; empty if it has neither.
std::string AgeOf(const TableStanding& table, Time now);

}  // namespace windlass::audit::html
