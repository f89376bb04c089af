// Plays a recovery story, written as plain text, through Apply and Next.
//
//   plan [KEY=VALUE…] STEP…   jobs, max_window, resume; a STEP is an id, then any of :off,
//                             :command, :idempotent, :after=ID,…; `name{2}` is name0 and name1
//   run TARGET                a process starts, and settles the journal against the warehouse
//   next                      journals one decision
//   advance [STEP]            journals decisions and commits attempts, up to the start of STEP
//   commit STEP [PARTS]       the running attempt commits
//   fail STEP SEQUENCE        it fails for good
//   commit-unheard STEP       the warehouse commits it, and the journal never hears
//   backup, restore           keeps the warehouse's receipts, and puts them back
//   power-cut                 the journal loses the attempts that used the load's token
//   lose-journal
//   status                    the steps' states
//
// What a block of commands prints stands under a line of four dashes, up to an empty line.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/next.h"
#include "replay/settle.h"

namespace windlass::replay {

class Story {
 public:
  // Returns what the command prints.
  std::string Play(const std::string& line);

 private:
  template <typename Body>
  void Record(const Body& body);
  void SetPlan(const std::vector<std::string>& words);
  std::string StartRun(const std::string& target);
  // Sets `started_`, and `stopped_` once there is nothing to go on with.
  std::string Decide();
  std::string Advance(const std::string& until);
  void Commit(const std::string& id, int parts);
  std::string Status() const;

  plan::Plan plan_;
  State state_;
  std::optional<State> synced_;
  Goal goal_;
  Agenda agenda_;
  ReceiptsByStep warehouse_;
  ReceiptsByStep backup_;
  std::int64_t token_ = 0;
  std::string started_;
  bool stopped_ = false;
};

}  // namespace windlass::replay
