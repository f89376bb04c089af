#include "tests/real_sql/oracle.h"

#include <algorithm>
#include <bit>

#include "tests/real_sql/report.h"

namespace windlass::real_sql {

void Oracle::Hear(const Outcome& outcome) {
  for (const std::string& warning : outcome.warnings) {
    // These name a step, and do not say that a table lacks rows.
    const auto has = [&warning](const char* words) {
      return warning.find(words) != std::string::npos;
    };
    if (has("no file matches") || has("adopt") || has("may be stale: the restate") ||
        has("as an earlier version of") || has("meant to see only the earlier rows"))
      continue;
    for (const Node& node : design_.nodes) warnings_[node.number] += warning + '\n';
  }
}

void Oracle::Excuse(Node& node, Mask rows) {
  node.excused |= rows;
  for (Node& other : design_.nodes) other.excused |= InputExcuse(other);
}

Mask Oracle::GapsOf(const Node& node) {
  Mask rows = 0;
  for (const Step& step : design_.StepsOf(node)) {
    for (const Window gap : warehouse_.ReceiptOf(step).gaps)
      rows |= orders_.Within(gap) & orders_.OfParity(step.parity);
  }
  return rows;
}

Mask Oracle::LoadedBy(const Node& node) {
  Mask rows = 0;
  for (const Step& step : design_.StepsOf(node)) {
    rows |= orders_.Within({kStart, warehouse_.WatermarkOf(step)}) & orders_.OfParity(step.parity);
  }
  return rows;
}

void Oracle::ExcuseGaps() {
  for (Node& node : design_.nodes) Excuse(node, GapsOf(node));
}

bool Oracle::Names(const std::string& text, const Node& node) const {
  return text.find(node.table) != std::string::npos ||
         text.find(fmt::format("s{:02}", node.number)) != std::string::npos;
}

// A warning about a table that is not itself checked counts for its readers.
bool Oracle::Warned(const Node& node) const {
  const auto found = warnings_.find(node.number);
  if (found == warnings_.end()) return false;
  for (const Node* named = &node; !Names(found->second, *named);) {
    if (named->input < 0) return false;
    named = &design_.nodes[named->input];
    if (named->holds != Holds::kStage &&
        std::ranges::all_of(design_.StepsOf(*named), &Step::enabled))
      return false;
  }
  return true;
}

void Oracle::Restated(const std::vector<Step>& steps, Window range, const std::string& said) {
  std::vector<Mask> mended(design_.nodes.size());
  for (Node& node : design_.nodes) {
    Mask due = 0;
    for (const Step& step : design_.StepsOf(node)) {
      const Mask own = orders_.OfParity(step.parity);
      if (std::ranges::count(steps, step.id, &Step::id) > 0) {
        due |= own & orders_.Within(range);
      } else if (node.input >= 0 && step.planned && !Names(said, node)) {
        // It was not called stale, so it must have what its input has gained.
        due |= own & mended[node.input] & ~GapsOf(node);
      }
    }
    // What windlass has said stays true of the rows that the input has yet to load.
    if (node.input >= 0) due &= LoadedBy(design_.nodes[node.input]);
    mended[node.number] = node.excused & due & ~InputExcuse(node);
    node.excused &= ~mended[node.number];
    if ((mended[node.number] & orders_.arrived) != 0) ++counts["tables that a restate had to mend"];
  }
}

void Oracle::Reset(const std::vector<Step>& steps) {
  std::vector<Mask> reloaded(design_.nodes.size());
  for (Node& node : design_.nodes) {
    for (const Step& step : design_.StepsOf(node)) {
      const Mask own = orders_.OfParity(step.parity);
      if (std::ranges::count(steps, step.id, &Step::id) > 0) reloaded[node.number] |= own;
      if (node.input >= 0 && step.planned) reloaded[node.number] |= own & reloaded[node.input];
    }
    node.excused = (node.excused & ~reloaded[node.number]) | InputExcuse(node);
  }
}

// The orders that went into the table.
Mask Oracle::Contents(const Node& node, const std::string& table) {
  if (node.creates && !warehouse_.Has(table)) return 0;
  Mask held = 0;
  std::vector<Time> days;
  for (const auto& row : warehouse_.Numbers(
           (node.summed() ? "SELECT n, total FROM " : "SELECT 1, amount FROM ") + table)) {
    const auto rows = static_cast<Mask>(row[1]);
    if ((held & rows) != 0 || std::popcount(rows) != row[0]) {
      throw Violation{"a table holds a row twice", fmt::format("{}, among {}", table, Show(rows))};
    }
    held |= rows;
    if (node.holds != Holds::kDaily) continue;
    const Time day = orders_.all()[std::countr_zero(rows)].time / kDay;
    if (std::ranges::count(days, day) > 0) {
      throw Violation{"a day has two rows", fmt::format("{}, on {}", table, Spell(day * kDay))};
    }
    days.push_back(day);
  }
  return held;
}

// Of the orders in `due`, those that the table should show and does not.
Mask Oracle::Missing(const Node& node, Mask held, Mask due) const {
  Mask missing = due & ~held & ~node.excused;
  for (const Order& order : orders_.all()) {
    const bool superseded = (held & orders_.VersionsOf(order.id)) > Bit(order.seq);
    if (node.holds == Holds::kLatest && superseded) missing &= ~Bit(order.seq);
  }
  return missing;
}

void Oracle::CheckTable(Node& node, const std::string& table, const Step& step, Time watermark) {
  const Mask own = orders_.OfParity(step.parity);
  const Mask held = Contents(node, table) & own;
  const Mask due = orders_.arrived & orders_.Within({kStart, watermark}) & own;
  const bool windowless =
      node.holds == Holds::kSnapshot || design_.EntryOf(step).write == Write::kFiles;
  if (!windowless && (held & ~due) != 0) {
    throw Violation{"a table holds rows from beyond its watermark",
                    fmt::format("{}: {}", table, Show(held & ~due))};
  }
  const Mask missing = Missing(node, held, due);
  if (missing != 0 && !Warned(node)) {
    throw Violation{node.holds == Holds::kLatest
                        ? "a keyed table lacks newer rows, and windlass has not said so"
                        : "a table lacks rows, and windlass has not said so",
                    fmt::format("{} of {}: {}", table, step.id, Show(missing))};
  }
  if (missing != 0) {
    Trace("# {} lacks {}, as windlass has said", table, Show(missing));
    ++counts["tables that lack rows, after a warning"];
    Excuse(node, missing);
  }
  ++counts[(due & node.excused) == 0 ? "tables found whole"
                                     : "tables found whole but for excused rows"];
}

void Oracle::CheckCube(const Node& node) {
  const auto shown =
      warehouse_.Numbers(fmt::format("SELECT grp, n, total FROM {} ORDER BY grp", node.CubeName()));
  if (shown !=
      warehouse_.Numbers(fmt::format(
          "SELECT grp, count(*), sum(amount) FROM {} GROUP BY grp ORDER BY grp", node.table))) {
    throw Violation{"a cube differs from the GROUP BY of its facts", node.CubeName()};
  }
  ++counts["cubes found right"];
}

void Oracle::Check(int plan, Time until) {
  for (Node& node : design_.nodes) {
    const std::vector<Step> steps = design_.StepsOf(node);
    bool checked = std::ranges::count(steps, plan, &Step::plan) > 0;
    for (const Step& step : steps) {
      if (step.plan != plan || !step.enabled) {
        checked &= step.enabled;
        continue;
      }
      const Time watermark = warehouse_.WatermarkOf(step);
      if (watermark < until && !Warned(node)) {
        throw Violation{"a run left a step behind, and did not say so",
                        fmt::format("{} is at {}", step.id, Spell(watermark))};
      }
      checked &= watermark >= until;
      if (node.holds == Holds::kStage) continue;
      CheckTable(node, node.table, step, watermark);
      if (node.echo) CheckTable(node, node.EchoTable(), step, watermark);
    }
    if (checked) warnings_.erase(node.number);
    for (const Cube& cube : node.cubes) {
      if (cube.plan == plan && cube.enabled) CheckCube(node);
    }
  }
}

}  // namespace windlass::real_sql
