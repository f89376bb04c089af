// Plays a recovery story, written as plain text, through Apply and Next.
//
//   plan [KEY=VALUE…] STEP…   jobs, max_window, align, resume, on_failure;
//                             a STEP is an id, then any of :off,
//                             :align=1d, :command, :idempotent, :was=ID,
//                              :after=ID,…; `name{2}` is name0 and
//                             name1. Each step has one retry. Its effects are unknown, or given by
//                             :reads=T, :adds=T, :upserts=T, :stages=T, :logs=T (T is no target).
//                             :clear gives it a `clear`
//   run TARGET [WORD…]        a process starts, and settles the journal against the warehouse. The
//                             words are those of `--select`
//   next                      journals one decision
//   advance [STEP]            journals decisions and commits attempts, up to the start of STEP
//   commit STEP [PARTS]       the running attempt commits
//   fail STEP SEQUENCE        it fails for good
//   error STEP CODE           it ends with this error's code, or with `signal` or `race`. The code
//                             08006 loses the connection. A command is cut short
//   commit-unheard STEP       the warehouse commits it, and the journal never hears
//   backup, restore           keeps the warehouse's receipts, and puts them back
//   swap [ID]                 another warehouse takes its place, by default one without an id
//   requeue [STEP…], complete STEP, discard, forget STEP, reconcile,
//   restate STEP… from=T [to=T] [downstream], reset [STEP…] [force]
//                             the operator's commands; each starts a process. `advance` then
//                             runs the restate, or carries the reset out
//   power-cut                 the journal loses the attempts that used the load's token
//   lose-journal
//   status                    the steps' states
//   behind                    the steps that are not level with the foremost one, and why
//
// What a block of commands prints stands under a line of four dashes, up to an empty line.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/amend.h"
#include "replay/apply.h"
#include "replay/next.h"
#include "replay/record.h"
#include "replay/settle.h"

namespace windlass::replay {

// "[2005-05-01,2005-05-02)"
std::string Days(Window window);
std::string Show(const Refusal& refusal);

class Story {
 public:
  // Returns what the command prints.
  std::string Play(const std::string& line);

 private:
  template <typename Body>
  void Record(const Body& body) {
    flatbuffers::FlatBufferBuilder builder;
    const std::string_view bytes = Encode(builder, state_.event + 1, state_.event, body);
    ASSERT_EQ(Apply(state_, *flatbuffers::GetRoot<schemas::Event>(bytes.data())), absl::OkStatus());
  }
  DrawToken Tokens() {
    return [this] { return ++token_; };
  }
  // Starts a process and settles. Sets `refused_`.
  std::string StartCommand(bool reconciles);
  // Absent if `command` is not an operator's.
  std::optional<std::string> Operate(const std::string& command,
                                     const std::vector<std::string>& names);
  void SetEffects(const std::string& id, const std::vector<std::string>& traits);
  Warehouse FullTables() const {
    return {staging_, [](const std::string& /*table*/) { return true; }};
  }
  std::string StartRestate(const std::vector<std::string>& words);
  std::string DoReset();
  std::string Amend(Amendment amendment);
  std::string EndWithError(const std::string& id, const std::string& error);
  void SetPlan(const std::vector<std::string>& words);
  std::string StartRun(const std::vector<std::string>& words);
  // Sets `started_`, and `stopped_` once there is nothing to go on with.
  std::string Decide();
  std::string Advance(const std::string& until);
  void Commit(const std::string& id, int parts);
  std::string Status() const;
  std::string Behind() const;

  plan::Plan plan_;
  State state_;
  std::optional<State> synced_;
  Goal goal_;
  Agenda agenda_;
  ReceiptsByStep warehouse_;
  std::string warehouse_id_ = "first";
  ReceiptsByStep backup_;
  std::map<std::string, Effects> effects_;
  StagingRecords staging_;
  std::map<std::string, StagingRecords> staged_by_;  // by step, for its running attempt
  std::int64_t token_ = 0;
  std::string started_;
  bool stopped_ = false;
  bool refused_ = false;
};

}  // namespace windlass::replay
