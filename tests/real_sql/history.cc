#include "tests/real_sql/history.h"

#include <algorithm>
#include <bit>

#include "tests/real_sql/report.h"
#include "tests/real_sql/user.h"

namespace windlass::real_sql {
namespace {

class History : private User {
 public:
  using User::User;

  void Live() {
    LetTimePass();
    for (auto episodes = dice.Between(5, 12); episodes > 0; --episodes) Episode();
    troubled |= author.Tidy();
    LetTimePass();
    Finish();
  }

 private:
  void Episode() {
    const int choice = dice.Below(24);
    if (choice < 5) {
      LetTimePass();
      if (const Outcome outcome = Run(PickPlan(), true); !outcome.killed && !outcome.ok()) Finish();
    } else if (choice < 6) {
      // A run with an earlier target than the last, which may not have finished.
      const Time usual = std::exchange(
          until, std::max(kStart + design.align,
                          until - dice.Between(1, kDay / design.align) * design.align));
      Run(0, true);
      until = usual;
    } else if (choice < 10) {
      Failure();
    } else if (choice < 15) {
      troubled |= author.Edit();
      Publish();
    } else if (choice < 17) {
      hosts[PickPlan()].LoseJournal(!dice.OneIn(3));
      level = false;
    } else if (choice < 20) {
      LateOrders();
    } else if (choice < 22) {
      Resetting();
    } else if (choice < 23) {
      ChangeTable();
    } else {
      LoseReceipts();
    }
  }

  int PickPlan() { return design.HasPlan(1) && dice.OneIn(3) ? 1 : 0; }

  // Those of the main plan.
  std::vector<Step> EnabledSteps() const {
    std::vector<Step> steps = design.Steps();
    std::erase_if(steps, [](const Step& step) { return !step.enabled || step.plan != 0; });
    return steps;
  }

  // A step fails. The user leaves that for later, discards the load, or does the step by hand.
  void Failure() {
    std::vector<Step> steps = EnabledSteps();
    std::erase_if(steps, [this](const Step& step) { return !design.EntryOf(step).stoppable; });
    LetTimePass();
    if (steps.empty()) {
      if (Run(0, true).killed && dice.OneIn(2)) Discard();
      return;
    }
    const Step step = dice.Pick(steps);
    warehouse.Execute(fmt::format("INSERT INTO stop VALUES ({}, {})", step.node, step.parity));
    const Outcome outcome = Run(0, false, true);
    warehouse.Execute("DELETE FROM stop");
    if (outcome.exit != 1 || outcome.said.find("a check returned") == std::string::npos) return;
    const int choice = dice.Below(5);
    if (choice < 2) Discard();
    if (choice == 2) Complete(step);
  }

  void Discard() {
    troubled = true;
    const bool done = Insist(0, {"discard", "--yes"}).ok();
    oracle.ExcuseGaps();
    if (!done || dice.OneIn(4)) return;
    if (!dice.OneIn(4)) LetTimePass();
    Finish();
    std::vector<Step> steps = EnabledSteps();
    std::erase_if(steps,
                  [this](const Step& step) { return warehouse.ReceiptOf(step).gaps.empty(); });
    if (steps.empty()) return;
    ++counts["gaps left by discard"];
    const Step step = dice.OneIn(2) ? steps.front() : dice.Pick(steps);
    Restate(dice.OneIn(2) ? steps : std::vector{step}, warehouse.ReceiptOf(step).gaps.back(), true);
  }

  void Complete(const Step& step) {
    Node& node = design.nodes[step.node];
    const Entry& entry = design.EntryOf(step);
    if (node.creates || (node.holds != Holds::kRows && node.holds != Holds::kStage)) return;
    troubled = true;
    const Time before = warehouse.WatermarkOf(step);
    Insist(0, {"complete", step.id});
    // The work comes second, so that a refusal does not leave it done twice.
    const Time after = warehouse.WatermarkOf(step);
    if (after == before) return;
    const Mask own = orders.OfParity(step.parity);
    Mask rows = orders.arrived & own & orders.Within({before, after});
    if (entry.write == Write::kFiles) {
      rows = FiledFor(node);
      for (const auto& row : warehouse.Numbers("SELECT seq FROM " + node.table))
        rows &= ~Bit(row[0]);
    }
    if (node.holds == Holds::kStage) {
      // Or the user meant only to skip the step. Its readers must then not take old rows again.
      if (dice.OneIn(2)) return oracle.Excuse(node, rows);
      warehouse.Execute(fmt::format(
          "DELETE FROM {}{}", node.table,
          entry.empty == Empty::kOwnProject ? fmt::format(" WHERE id % 2 = {}", step.parity) : ""));
    }
    if (rows != 0)
      warehouse.Execute(fmt::format("INSERT INTO {} VALUES {}", node.table, orders.Values(rows)));
    ++counts["steps done by hand"];
  }

  // Orders arrive after their time was loaded, and the user restates some steps to get them.
  void LateOrders() {
    if (!dice.OneIn(4)) {
      LetTimePass();
      Finish();
    }
    const Mask late = ~orders.arrived & orders.Within({kStart, until});
    if (late != 0) {
      warehouse.AddOrders(orders.Values(late));
      orders.arrived |= late;
      for (Node& node : design.nodes) oracle.Excuse(node, late);
      Publish();
    }
    std::vector<Step> steps = EnabledSteps();
    if (steps.empty()) return;
    const Step chosen = dice.OneIn(2) ? steps.front() : dice.Pick(steps);
    const int others = dice.Below(4);
    std::erase_if(steps, [&](const Step& step) {
      const bool neighbour = design.nodes[step.node].input == chosen.node ||
                             design.nodes[chosen.node].input == step.node;
      return step.id != chosen.id &&
             !(others == 0 || (others == 1 && (neighbour || step.node == chosen.node)));
    });
    // The bounds need not be on `align`.
    const Time earliest = late == 0 ? until - kHour : orders.all()[std::countr_zero(late)].time;
    const Time from = kStart + dice.Between(0, (earliest - kStart) / kHour) * kHour;
    const Time to = from + dice.Between(1, (until - from) / kHour) * kHour;
    Restate(steps, {dice.OneIn(2) ? kStart : from, to}, dice.OneIn(2));
  }

  // The released version took such a restate and got it right, so it must go on doing so.
  bool IsPlainRestate(const std::vector<Step>& steps) const {
    return level && !troubled && std::ranges::all_of(steps, [this](const Step& step) {
             const Node& node = design.nodes[step.node];
             return node.input < 0 && node.holds != Holds::kLatest && design.EntryOf(step).clears;
           });
  }

  void Restate(const std::vector<Step>& steps, Window range, bool says_to) {
    const bool downstream = dice.OneIn(2);
    const bool plain = !downstream && IsPlainRestate(steps);
    Words words{"restate"};
    if (!says_to) range.end = kEnd;
    for (const Step& step : steps) {
      words.push_back(step.id);
      if (!says_to) range.end = std::min(range.end, warehouse.WatermarkOf(step));
    }
    words.insert(words.end(), {"--from", Spell(range.begin)});
    if (says_to) words.insert(words.end(), {"--to", Spell(range.end)});
    if (downstream) words.emplace_back("--downstream");
    const Outcome outcome = Insist(0, words);
    if (outcome.ok()) {
      // With `--downstream`, its answer names the steps that it has restated.
      oracle.Restated(
          steps, range,
          fmt::format("{}{}", fmt::join(outcome.warnings, "\n"), downstream ? "" : outcome.said));
      ++counts[downstream ? "restates with --downstream" : "restates without --downstream"];
    } else if (plain) {
      throw Violation{"an ordinary restate was refused", outcome.said};
    }
    if (outcome.ok() && !dice.OneIn(4)) Finish();
  }

  void Resetting() {
    std::vector<Step> steps = dice.OneIn(2) ? EnabledSteps() : std::vector<Step>();
    if (!steps.empty()) {
      const Step chosen = dice.Pick(steps);
      const bool all_writers = dice.OneIn(2);
      std::erase_if(steps, [&](const Step& step) {
        return all_writers ? step.node != chosen.node : step.id != chosen.id;
      });
    }
    Outcome outcome = Reset(0, steps);
    if (!outcome.ok() && dice.OneIn(2)) {
      author.NameAllTargets();
      Publish();
      outcome = Reset(0, steps);
      if (!outcome.ok() && steps.empty() && !troubled && !SharesTable()) {
        throw Violation{"an ordinary reset was refused", outcome.said};
      }
    }
    if (!outcome.ok()) return;
    if (dice.OneIn(4)) hosts[0].LoseJournal(true);
    Finish();
  }

  bool SharesTable() const {
    return std::ranges::count(design.nodes, Writers::kTwoPlans, &Node::writers) > 0;
  }

  // A step's table is renamed with its rows, swapped for an empty one, or dropped.
  void ChangeTable() {
    Node* node = author.PickLoner();
    if (node == nullptr) return;
    const bool exists = warehouse.Has(node->table);
    const int choice = dice.Below(3);
    if (choice == 0 && node->creates && exists) {
      warehouse.Execute("DROP TABLE " + node->table);
      ++counts["tables dropped"];
      troubled = true;
      return;
    }
    const std::string old = std::exchange(node->table, author.NewTableName());
    if (choice == 1 && exists) {
      warehouse.Execute(fmt::format("ALTER TABLE {} RENAME TO {}", old, node->table));
      warehouse.CountAsMade(node->table);
      ++counts["tables renamed"];
    } else {
      ++counts["tables swapped for empty ones"];
      troubled = true;
    }
    Publish();
  }

  // The way on from this is a reset, which a table that two plans fill does not allow.
  void LoseReceipts() {
    if (SharesTable()) return;
    if (dice.OneIn(2)) {
      Finish();
    } else {
      Run(0, true, true);  // which may leave its load unfinished
    }
    if (!warehouse.Has("windlass_receipts")) return;
    warehouse.Execute("DELETE FROM windlass_receipts WHERE plan = 'main'");
    ++counts["receipts lost"];
    troubled = true;
    if (dice.OneIn(2)) hosts[0].LoseJournal(true);
    Finish();
  }
};

}  // namespace

void RunHistory(std::uint64_t seed, const Place& place) { History(seed, place).Live(); }

}  // namespace windlass::real_sql
