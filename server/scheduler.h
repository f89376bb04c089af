// The service's loop: reads the plan, waits for its time, runs, and prunes.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "engine/engine.h"
#include "server/schedule.h"
#include "server/situation.h"
#include "server/watcher.h"

namespace windlass::server {

class Scheduler {
 public:
  // An error is a broken edit.
  using PlanReader = std::function<absl::StatusOr<plan::Plan>()>;

  Scheduler(engine::World& world, Board& board, Watcher& watcher, PlanReader read_plan);

  // Returns OK once the world's `stop` is set, and an error if the journal cannot be written.
  absl::Status Loop();

  // These two are for other threads.
  // Makes a run start as soon as it can, in the actor's name.
  void RunNow(engine::Actor actor);
  // Calls `command` between two runs, or is Busy if the run under way does not end soon.
  // With `then_run`, its success is followed by RunNow.
  using Command = std::function<absl::StatusOr<std::string>(engine::Context)>;
  absl::StatusOr<std::string> Operate(const engine::Actor& actor, bool then_run,
                                      const Command& command);

 private:
  // Who to run for, once a run is due; then `busy_` is set. Nothing after a short wait.
  std::optional<engine::Actor> AwaitTurn();
  absl::Status RunOnce(const engine::Actor& actor);
  Schedule::Outcome Classify(const absl::Status& outcome);
  absl::Status PruneIfDue(const plan::Plan& plan);
  bool PlanFileChanged();
  // Whether the plan on disk is now in force.
  bool Reload();
  void Publish();  // under mutex_

  engine::World& world_;
  Board& board_;
  Watcher& watcher_;
  const PlanReader read_plan_;

  // The loop's own.
  std::string plan_stamp_;
  absl::Status last_outcome_;
  Time pruned_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  Schedule schedule_;
  std::optional<engine::Actor> asker_;
  bool busy_ = false;  // with a run or a command
  int operators_ = 0;  // waiting; they go first
};

}  // namespace windlass::server
