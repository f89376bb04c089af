// Someone who runs the plans, and answers each refusal as its message says. The user never forces a
// command, and every run that exits 0 is checked.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "tests/real_sql/author.h"
#include "tests/real_sql/host.h"
#include "tests/real_sql/oracle.h"

namespace windlass::real_sql {

class User {
 public:
  User(std::uint64_t seed, const Place& place);

  Dice dice;
  Orders orders;
  Author author;
  Design& design = author.design;
  Warehouse warehouse;
  Oracle oracle;
  std::array<Host, 2> hosts;  // by plan

  Time until = kStart;  // of each run
  // Something has happened since the last clean run that windlass may refuse to run after.
  bool troubled = false;
  // The main plan's last command was a run that exited 0, and nothing has happened since.
  bool level = false;

  // Writes the plans and the files, and makes what they need in the warehouse.
  void Publish();
  void LetTimePass();

  Outcome Do(int plan, const Words& words, bool may_kill);
  // Gives the command once more if it is killed. The outcome has the warnings of both tries.
  Outcome Insist(int plan, const Words& words);

  // One run. With `failing`, a step is expected to fail.
  Outcome Run(int plan, bool may_kill, bool failing = false);
  // Runs every plan until it exits 0.
  void Finish();

  // `reset` of these steps, or with none, of the whole plan. A run must follow.
  Outcome Reset(int plan, const std::vector<Step>& steps);

  // The orders that have been put into the node's inbox.
  Mask FiledFor(const Node& node) { return filed_[node.number]; }

 private:
  void Finish(int plan);
  bool FollowAdvice(int plan, const std::string& message, std::vector<Words>& tried);

  std::map<int, Mask> filed_;
};

}  // namespace windlass::real_sql
