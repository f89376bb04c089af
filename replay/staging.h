// The plan's staging tables: who fills each with one window, and who reads that.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::replay {

// One step's part in one staging table.
struct Stage {
  enum class Kind : std::uint8_t {
    kRefills,  // empties the table, and fills it again
    kEmpties,  // only empties it
    kShares,   // deletes its own rows, and adds new ones
    kAdds,     // adds or changes rows, and leaves it to another step to empty the table
  };
  Kind kind = Kind::kRefills;
  int step = 0;
  int table = 0;     // index into Staging::tables()
  int emptier = -1;  // the step that empties the table before these rows go in, if there is one
  // As one of a reader's sources: its reads are unknown, so it only may read the table.
  bool guessed = false;

  bool empties() const { return kind == Kind::kRefills || kind == Kind::kEmpties; }
};

// A table is a staging table if a step empties it, or its share of it, in every load, and the rows
// that then go in depend on the window. A step that reads it gets the rows of the last step before
// it that empties the table, and of those in between that add to it.
//
// A picture of one state's plan and effects; both outlive it. Steps are indexes into the outline.
class Staging {
 public:
  struct Table {
    std::string name;
    bool shared = false;     // more than one step empties it
    bool added_to = false;   // a step leaves it to another to empty it
    std::vector<int> steps;  // those that use it, in running order
  };
  struct Role {
    std::vector<Stage> sources;  // what it reads, in running order
    std::vector<Stage> writes;
    std::vector<int> readers;  // those that read what it stages, or what follows its emptying
    std::vector<int> waits;    // the steps that must be done before it, whatever `after` says
  };

  // `state` has recorded `plan`.
  Staging(const plan::Plan& plan, const State& state);

  const plan::Plan& plan() const { return *plan_; }
  bool empty() const { return tables_.empty(); }
  const std::vector<Table>& tables() const { return tables_; }
  const Role& RoleOf(int step) const;
  // The steps with a watermark, each after those that it waits for. Empty if there are no tables.
  const std::vector<int>& order() const { return order_; }
  // The step with a watermark that has, or had, this id; -1 if there is none or there are no
  // tables.
  int Find(std::string_view id) const;
  // The step's part in the table of this name, or null.
  const Stage* WriteOf(int step, std::string_view table) const;

  // Whether the step can run again over a window that it has loaded, and only replaces rows then.
  bool CanRestage(int step) const;
  // Whether it can do that for this table without any other step.
  bool RestagesAlone(const Stage& stage) const;
  // Whether the reader may be right although it finds rows of other windows too: it selects by
  // its window, upserts, or keeps nothing.
  bool BearsOtherRows(int reader) const;

  struct Review {
    std::vector<Refusal> errors;
    std::vector<Refusal> warnings;
  };
  // What the plan itself gets wrong, whatever has been loaded.
  Review ReviewPlan() const;

 private:
  struct Filling;

  const Effects& EffectsOf(int step) const;
  bool Enabled(int step) const { return plan_->steps[step].enabled; }
  std::map<std::string_view, Filling> FindTables();
  void Visit(int step, std::map<std::string_view, Filling>& fillings);
  void Read(int reader, Filling& filling, bool guessed);
  void Write(int step, Uses uses, Filling& filling);
  void ReviewLookback(int reader, const Stage& source, Review& review) const;

  const plan::Plan* plan_;
  const State* state_;
  std::vector<Table> tables_;
  std::vector<Role> roles_;
  std::vector<int> order_;
  std::vector<int> places_;  // by step, its place in `order_`
  std::unordered_map<std::string_view, int> ids_;
  Review order_faults_;
  // While it is built: the shared tables, the highest watermark of the staging steps so far, and
  // the place in `order_` of the last step whose reads are unknown.
  std::set<std::string_view> shared_;
  Time staged_up_to_ = 0;
  int unknown_reader_ = -1;
};

}  // namespace windlass::replay
