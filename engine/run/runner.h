// The loop: ask replay::Next, journal it, do it, journal the outcome.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/run/attempt.h"
#include "engine/session.h"
#include "replay/next.h"

namespace windlass::engine {

class Runner {
 public:
  // Takes as many of the session's lanes as the plan has jobs: make it before settling.
  Runner(Session& session, const Loaders& loaders);

  // Runs loads in a settled session until the goal is reached or one fails. `run_start` and `until`
  // give a kLoad goal its target.
  absl::Status Pursue(replay::Goal goal, Time run_start = 0, std::optional<Time> until = {});

 private:
  struct Slot {
    std::unique_ptr<Attempt> attempt;
    std::atomic<bool> ended = false;
  };

  // Each acts on one decision. A value ends the run.
  using Verdict = std::optional<absl::Status>;
  Verdict Do(const replay::decision::Settle& decision);
  Verdict Do(const replay::decision::Reset& decision);
  Verdict Do(const replay::decision::FindTarget& decision);
  Verdict Do(schemas::LoadResumedT event);
  Verdict Do(schemas::LoadOpenedT event);
  Verdict Do(const replay::decision::Start& decision);
  Verdict Do(const replay::decision::Wait& decision);
  Verdict Do(const schemas::LoadEndedT& event);
  Verdict Do(const replay::decision::AskOperator& decision);
  Verdict Do(const replay::decision::Done& decision);

  // Journals a load's opening or resumption with a new token, and syncs.
  template <typename Event>
  absl::Status Foretell(Event& event);
  // Frees the slots of attempts that have ended. Returns how many still run.
  int Reap();
  // Ends the running load, which cannot go on, and returns the run's error.
  absl::Status GiveUp(const absl::Status& cause);

  Session& session_;
  const Context& context_;
  Recorder& recorder_;
  const Loaders& loaders_;

  replay::Goal goal_;
  replay::Agenda agenda_;
  Time run_start_ = 0;
  std::optional<Time> until_;
  absl::Status held_too_long_;
  bool settled_ = true;
  plan::Retry reconnect_;  // the most patient policy of those who lost their connection
  int setbacks_ = 0;       // connections lost outside attempts, since a load last ended
  bool warned_behind_ = false;

  std::mutex turn_;
  std::vector<Slot> slots_;           // one for each lane
  std::unique_ptr<Workers> workers_;  // last, so that its tasks end before the rest does
};

}  // namespace windlass::engine
