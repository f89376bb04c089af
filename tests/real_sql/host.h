// A machine that runs windlass's commands in this process: the real engine, loaders and databases,
// with the journal in memory and a clock that stands still.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "tests/real_sql/orders.h"
#include "tests/simulation/disk.h"

namespace windlass::real_sql {

// As typed after `windlass`.
using Words = std::vector<std::string>;

struct Outcome {
  bool killed = false;
  int exit = 0;      // means nothing if it was killed
  std::string said;  // its answer, or its error
  std::vector<std::string> warnings;

  bool ok() const { return !killed && exit == 0; }
};

class Host {
 public:
  Host(Dice& dice, std::string plan_file) : dice_(dice), plan_file_(std::move(plan_file)) {}

  // Returns whether that is a change.
  bool SetPlan(const std::string& text);

  // With `kill_rate` N, one in N of its writes to the journal and connections kills the command,
  // and sometimes cuts the power too.
  Outcome Do(const Words& words, int kill_rate);

  // Loses all of the journal, or puts an older copy back.
  void LoseJournal(bool all);

 private:
  Dice& dice_;
  const std::string plan_file_;
  std::string text_;
  absl::StatusOr<plan::Plan> plan_;
  simulation::Disk disk_;
  size_t backup_ = 0;  // the size of the disk between two earlier commands
};

}  // namespace windlass::real_sql
