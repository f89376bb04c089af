// The warehouse's tables as the pages show them: how each stands, and how rows flow between them.
// Only for the files of this folder.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "audit/html/parts.h"
#include "replay/lineage.h"

namespace windlass::audit::html {

struct TableStanding : replay::TableLineage {
  std::string_view state;         // the worst of its enabled writers'; empty if it has none
  std::optional<Time> loaded_to;  // their lowest watermark; for a mirror, its instant
  std::optional<Time> last_run;   // their newest success
};

// It goes by the steps' effects alone, whatever their actions. Points into the reader's state.
class TableMap {
 public:
  TableMap(const Reader& reader, const Evidence& evidence, Time now);

  const std::vector<TableStanding>& tables() const { return tables_; }  // by name
  // The enabled steps that may use further tables.
  const std::set<std::string>& unknown() const { return unknown_; }
  // Of a planned step; a cube is as its worst partition. One that completed although its checks
  // failed is "warning", and one whose data is too old is "stale".
  std::string_view StateOf(std::string_view id) const { return states_.at(id); }

  // For lineage.html: the `chosen` tables, and all that feed them or that they feed. Tables without
  // an arrow are left out, and with none left it is false.
  Data Drawing(const std::vector<int>& chosen, Time now) const;

 private:
  void AddArrows();

  std::map<std::string_view, std::string_view> states_;
  std::vector<TableStanding> tables_;
  std::set<std::string> unknown_;
  // Nodes are the tables, then the steps that both read and write several, as junctions.
  std::vector<std::string_view> junctions_;
  std::vector<std::pair<int, int>> arrows_;
};

// "5m old" by its watermark, or else "ran 5m ago"; empty if it has neither.
std::string AgeOf(const TableStanding& table, Time now);

}  // namespace windlass::audit::html
