#include "tests/real_sql/author.h"

#include <algorithm>
#include <utility>

#include "tests/real_sql/report.h"

namespace windlass::real_sql {
namespace {

bool IsCopy(Write write) { return write == Write::kCopy || write == Write::kCopyFromShop; }

bool Edited(const char* what, bool risky) {
  ++counts[fmt::format("edits: {}", what)];
  Trace("# edit: {}", what);
  return risky;
}

// Takes out of `design` whatever it may be refused for. Returns whether there was any.
bool TidyUp(Design& design) {
  bool changed = false;
  const auto set = [&changed](auto& field, auto value) {
    changed |= std::exchange(field, value) != value;
  };
  for (bool& enabled : design.project_enabled) set(enabled, true);
  for (Node& node : design.nodes) {
    for (Cube& cube : node.cubes) set(cube.enabled, true);
    for (Entry& entry : node.entries) {
      set(entry.enabled, true);
      set(entry.removed, false);
      set(entry.says_was, true);
      if (node.holds != Holds::kStage && !design.ReadsStage(node)) continue;
      set(entry.lookback, false);
      set(entry.after, After::kDefault);
    }
  }
  return changed;
}

}  // namespace

Author::Author(Dice& dice, bool postgres) : dice_(dice) {
  design.postgres = postgres;
  design.align = dice_.OneIn(3) ? kHour : kDay;
  ChooseSettings();
  for (auto count = dice_.Between(1, 4); count > 0; --count) AddNode();
}

void Author::ChooseSettings() {
  design.max_window =
      dice_.Among<Duration>({0, 0, 2 * kDay, design.align == kDay ? kDay : 18 * kHour});
  design.jobs = dice_.Among({1, 1, 3});
}

void Author::ChooseInput(Node& node) {
  std::vector<int> inputs;
  for (const Node& other : design.nodes) {
    const bool rows =
        other.holds == Holds::kRows && !other.creates && other.writers != Writers::kTwoPlans;
    const bool stage = other.holds == Holds::kStage && !other.closed;
    if ((rows || stage) && std::ranges::none_of(other.entries, &Entry::removed))
      inputs.push_back(other.number);
  }
  if (!inputs.empty() && !dice_.OneIn(3)) node.input = dice_.Pick(inputs);
  // A staging table gets its first reader at once.
  if (!design.nodes.empty() && design.nodes.back().holds == Holds::kStage)
    node.input = design.nodes.back().number;
}

void Author::AddNode() {
  Node node{.number = static_cast<int>(design.nodes.size()), .table = NewTableName()};
  ChooseInput(node);
  const Node* input = node.input < 0 ? nullptr : &design.nodes[node.input];
  const bool from_stage = design.ReadsStage(node);
  const bool from_projects = input != nullptr && input->writers == Writers::kProjects;
  // What all projects empty in turn can only be read by each of them in turn.
  const bool must_be_projects =
      from_stage && from_projects && input->entries[0].empty != Empty::kOwnProject;

  node.holds =
      dice_.Among({Holds::kRows, Holds::kRows, Holds::kRows, Holds::kLatest, Holds::kLatest,
                   Holds::kDaily, Holds::kTotals, Holds::kStage, Holds::kStage, Holds::kSnapshot});
  if ((node.holds == Holds::kDaily && design.align != kDay) ||
      (node.holds == Holds::kSnapshot && (input == nullptr || from_stage)) ||
      (node.holds == Holds::kStage && from_stage && !dice_.OneIn(3)) ||
      (must_be_projects && node.summed())) {
    node.holds = Holds::kRows;
  }
  const bool divisible = node.holds == Holds::kRows || node.holds == Holds::kLatest;
  if (must_be_projects || ((input == nullptr || from_projects) &&
                           (divisible || node.holds == Holds::kStage) && dice_.OneIn(4))) {
    node.writers = Writers::kProjects;
  } else if (divisible && dice_.OneIn(6)) {
    node.writers = input == nullptr && dice_.OneIn(2) ? Writers::kTwoPlans : Writers::kTwoSteps;
  }
  const bool alone = node.writers == Writers::kOne;
  node.creates = divisible && alone && !from_stage && dice_.OneIn(8);
  node.echo = node.holds == Holds::kRows && !node.creates && dice_.OneIn(6);
  for (Node& other : design.nodes) {
    const bool reusable =
        other.holds == Holds::kStage && other.writers == Writers::kOne && !other.closed;
    if (node.holds == Holds::kStage && alone && reusable && !from_stage &&
        other.entries[0].empty != Empty::kRecreate && dice_.OneIn(2)) {
      node.table = other.table;
      other.closed = true;
      break;
    }
  }
  if (input != nullptr) node.excused = input->excused;

  node.entries.resize(alone || node.writers == Writers::kProjects ? 1 : 2);
  for (Entry& entry : node.entries) {
    entry.name = fmt::format("s{:02}{}0", node.number, &entry == node.entries.data() ? 'a' : 'b');
    // These two stay as they are, since the steps that read the table rely on them.
    if (node.holds == Holds::kRows && input == nullptr && alone && !node.creates && dice_.OneIn(6))
      entry.write = Write::kFiles;
    if (node.holds == Holds::kStage && !alone && dice_.OneIn(2)) {
      entry.empty = Empty::kOwnProject;
    } else if (node.emptied() && std::ranges::count(design.nodes, node.table, &Node::table) == 0 &&
               dice_.OneIn(6)) {
      entry.empty = Empty::kRecreate;
    }
    ChooseSpelling(node, entry);
    entry.clears = (divisible || node.holds == Holds::kDaily) && !node.creates &&
                   entry.write != Write::kFiles && !dice_.OneIn(3);
    entry.lookback = entry.clears && !from_stage && dice_.OneIn(5);
    entry.stoppable = dice_.OneIn(2);
    entry.targets =
        dice_.Among({Targets::kAll, Targets::kAll, Targets::kWithoutEcho, Targets::kNone});
    if (node.holds != Holds::kStage && !from_stage && dice_.OneIn(4)) entry.after = After::kInput;
  }
  if (divisible && !node.creates && dice_.OneIn(3)) {
    Cube& cube = node.cubes.emplace_back();
    cube.plan = dice_.Below(2);
    cube.key = dice_.Among<const char*>({"id", "id", "seq", ""});
    cube.partitioned = dice_.OneIn(2);
    cube.over_view = dice_.OneIn(4);
  }
  design.nodes.push_back(std::move(node));
  if (design.nodes.back().holds == Holds::kStage) AddNode();
}

void Author::ChooseSpelling(const Node& node, Entry& entry) {
  if (entry.write == Write::kFiles) return;
  using enum Write;
  if (node.creates) {
    entry.write = kCopy;
  } else if (node.holds == Holds::kLatest) {
    entry.write = dice_.Among(
        {kOnConflict, kMerge, kTrigger, kUpdateAndInsert, kDeleteAndInsert, kCopy, kCopy});
  } else if (node.holds == Holds::kTotals) {
    entry.write = dice_.Among({kOnConflict, kUpdateAndInsert});
  } else {
    entry.write = dice_.Among({kInsert, kOnConflict, kMerge, kCte, kTrigger, kCopy});
  }
  if ((entry.write == kTrigger && node.summed()) ||
      (entry.write == kCopy && entry.empty == Empty::kRecreate))
    entry.write = kInsert;
  if (entry.write == kCopy && node.input < 0 && !node.summed() && dice_.OneIn(2))
    entry.write = kCopyFromShop;

  entry.read = static_cast<Read>(dice_.Below(static_cast<size_t>(Read::kFunction) + 1));
  if (entry.read == Read::kFunction && !design.postgres) entry.read = Read::kView;
  // PostgreSQL does not drop a table that has a view.
  const bool dropped = design.postgres && node.input >= 0 &&
                       design.nodes[node.input].entries[0].empty == Empty::kRecreate;
  if ((dropped && (entry.read == Read::kView || entry.read == Read::kViewOfView)) ||
      (IsCopy(entry.write) && entry.read == Read::kTemporary)) {
    entry.read = Read::kPlain;
  }
  if (entry.empty != Empty::kOwnProject && entry.empty != Empty::kRecreate) {
    entry.empty = dice_.Among({Empty::kDelete, Empty::kDeleteWhereTrue, Empty::kClear,
                               design.postgres ? Empty::kTruncate : Empty::kDelete});
  }
  entry.in_procedure = design.postgres && !IsCopy(entry.write) && dice_.OneIn(4);
  entry.filters = !design.ReadsStage(node) || dice_.OneIn(2);
  entry.decoys = dice_.OneIn(5);
  entry.by_project_name = dice_.OneIn(2);
}

bool Author::EditEntry(Node& node, Entry& entry) {
  const bool staging = node.holds == Holds::kStage || design.ReadsStage(node);
  switch (dice_.Below(10)) {
    case 0:
    case 1:
    case 2:
      entry.enabled = !entry.enabled;
      return Edited("a step is switched off or on", true);
    case 3:
      // A plan needs a step, and a cube its table.
      if (node.number == 0 || design.HasReaders(node) || node.writers == Writers::kTwoPlans)
        return false;
      entry.removed = !entry.removed;
      return Edited("a step is removed or put back", true);
    case 4:
      if (entry.was.size() == 9) return false;
      entry.was.push_back(entry.name);
      ++entry.name.back();
      entry.says_was = !dice_.OneIn(3);
      return Edited("a step is renamed", !entry.says_was);
    case 5:
      if (!entry.clears && !(node.holds == Holds::kStage && entry.empty == Empty::kClear))
        return false;
      entry.lookback = !entry.lookback;
      return Edited("lookback", staging);
    case 6:
      // Only the rules of staging tables promise anything to a step that does not wait for its
      // input.
      entry.after = dice_.Among({After::kDefault, After::kInput,
                                 design.ReadsStage(node) ? After::kNothing : After::kInput});
      return Edited("after", staging);
    case 7:
      entry.targets = dice_.Among({Targets::kAll, Targets::kWithoutEcho, Targets::kNone});
      return Edited("targets", false);
    default:
      ChooseSpelling(node, entry);
      return Edited("a step is spelt anew", false);
  }
}

bool Author::Edit() {
  Node& node = dice_.Pick(design.nodes);
  const int choice = dice_.Below(16);
  if (choice == 0 && design.nodes.size() < 7) {
    AddNode();
    return Edited("a step is added", true);
  }
  if (choice <= 2) {
    ChooseSettings();
    return Edited("max_window and jobs", false);
  }
  if (choice <= 4 && design.HasProjects()) {
    bool& enabled = dice_.Pick(design.project_enabled);
    enabled = !enabled;
    return Edited("a project is switched off or on", true);
  }
  if (choice == 5 && !node.cubes.empty()) {
    node.cubes[0].enabled = !node.cubes[0].enabled;
    return Edited("a cube is switched off or on", false);
  }
  if (choice == 6) return Tidy() && Edited("all is switched on again", true);
  return EditEntry(node, dice_.Pick(node.entries));
}

Node* Author::PickLoner() {
  Node& node = dice_.Pick(design.nodes);
  const bool lone = node.writers == Writers::kOne && !node.emptied() && !node.echo &&
                    node.cubes.empty() && !design.HasReaders(node) && !node.entries[0].removed;
  return lone ? &node : nullptr;
}

bool Author::NameAllTargets() {
  bool changed = false;
  for (Node& node : design.nodes) {
    for (Entry& entry : node.entries)
      changed |= std::exchange(entry.targets, Targets::kAll) != Targets::kAll;
  }
  return changed;
}

bool Author::Tidy() { return TidyUp(design); }

bool Author::tidy() const {
  Design copy = design;
  return !TidyUp(copy);
}

}  // namespace windlass::real_sql
