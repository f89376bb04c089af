// What a history's user wants: tables, each filled from one other, and how the plans spell that.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/real_sql/orders.h"

namespace windlass::real_sql {

// What a table should hold.
enum class Holds : std::uint8_t {
  kRows,      // every row of its input, once
  kLatest,    // the newest row of each id
  kDaily,     // a count and a sum for each day
  kTotals,    // a running count and sum for each `grp`
  kStage,     // the rows of one window
  kSnapshot,  // all of its input, copied anew in each load
};

// Who fills a table. Of two writers, one takes the even ids and the other the odd ones.
enum class Writers : std::uint8_t { kOne, kProjects, kTwoSteps, kTwoPlans };

enum class Read : std::uint8_t {
  kPlain,
  kQuoted,
  kUpperCase,
  kWithSchema,
  kView,
  kViewOfView,
  kSubquery,
  kCte,
  kTemporary,
  kFunction
};

enum class Write : std::uint8_t {
  kInsert,
  kOnConflict,  // INSERT OR IGNORE, or ON CONFLICT
  kMerge,       // on SQLite, REPLACE
  kCte,
  kTrigger,          // through a view's INSTEAD OF trigger
  kUpdateAndInsert,  // for kLatest and kTotals
  kDeleteAndInsert,  // for kLatest
  kCopy,
  kCopyFromShop,  // from a second database that has the same orders
  kFiles,
};

// How a staging table or a snapshot is emptied.
enum class Empty : std::uint8_t {
  kDelete,
  kDeleteWhereTrue,
  kClear,
  kTruncate,
  kRecreate,
  kOwnProject
};

enum class Targets : std::uint8_t { kAll, kWithoutEcho, kNone };
enum class After : std::uint8_t { kDefault, kInput, kNothing };

// One entry of a plan. Any of its spellings gives the same rows.
struct Entry {
  std::string name;
  std::vector<std::string> was;
  bool says_was = true;
  bool enabled = true;
  bool removed = false;

  Read read = Read::kPlain;
  Write write = Write::kInsert;
  Empty empty = Empty::kDelete;
  bool in_procedure = false;  // PostgreSQL only
  bool filters = true;        // false: it takes all of a staging table, whatever its window
  bool decoys = false;        // a comment and a string look like SQL on other tables
  bool by_project_name = false;

  bool clears = false;  // `clear` deletes its window
  bool lookback = false;
  bool stoppable = false;  // a check fails it while the table `stop` names it
  Targets targets = Targets::kAll;
  After after = After::kDefault;
};

struct Cube {
  int plan = 0;
  std::string key;  // its `processing_key`, if any
  bool partitioned = false;
  bool over_view = false;
  bool enabled = true;
};

struct Node {
  int number = 0;
  Holds holds = Holds::kRows;
  int input = -1;  // an earlier node, or -1 for the source
  std::string table;
  bool creates = false;  // its copy has `create = true`, and nobody else makes the table
  bool echo = false;     // triggers keep a second table equal to it
  bool closed = false;   // a later staging step has taken its table over

  Writers writers = Writers::kOne;
  std::vector<Entry> entries;  // two for kTwoSteps and kTwoPlans
  std::vector<Cube> cubes;     // at most one

  // The rows that the table may lack, because they came late or windlass has said so.
  Mask excused = 0;

  bool emptied() const { return holds == Holds::kStage || holds == Holds::kSnapshot; }
  bool summed() const { return holds == Holds::kDaily || holds == Holds::kTotals; }
  std::string EchoTable() const { return table + "_echo"; }
  std::string CubeName() const { return fmt::format("cube{:02}", number); }
};

// One step, as windlass knows it.
struct Step {
  int node = 0;
  int entry = 0;
  int plan = 0;
  std::string id;
  int parity = -1;  // as Orders::OfParity
  bool planned = true;
  bool enabled = true;  // and planned
};

inline constexpr std::array<const char*, 2> kPlans = {"main", "other"};
inline constexpr std::array<const char*, 2> kProjects = {"even", "odd"};

struct Design {
  bool postgres = false;
  Duration align = kDay;
  Duration max_window = 0;  // 0 is none
  int jobs = 1;
  std::array<bool, 2> project_enabled = {true, true};
  std::vector<Node> nodes;

  std::vector<Step> StepsOf(const Node& node) const;
  std::vector<Step> Steps() const;
  const Entry& EntryOf(const Step& step) const { return nodes[step.node].entries[step.entry]; }
  bool HasPlan(int plan) const;
  bool HasProjects() const;
  bool HasReaders(const Node& node) const;
  bool ReadsStage(const Node& node) const {
    return node.input >= 0 && nodes[node.input].holds == Holds::kStage;
  }
};

}  // namespace windlass::real_sql
