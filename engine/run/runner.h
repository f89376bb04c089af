// The loop: ask replay::Next, journal it, do it, journal the outcome.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/effects/run_guard.h"
#include "engine/invocation.h"
#include "engine/run/attempt.h"
#include "replay/next.h"

namespace windlass::engine {

class Runner {
 public:
  // Asks `invocation` for one set of connections for each job, so make it before settling.
  Runner(Invocation& invocation, const Loaders& loaders);

  // Runs loads after settling, until the goal is reached or a failure stops them. `run_start` and
  // `until` give a kLoad goal its target.
  absl::Status Pursue(replay::Goal goal, Time run_start = 0, std::optional<Time> until = {});
  // Of all the goals so far.
  const RunProgress& progress() const { return progress_; }

 private:
  struct Slot {
    std::unique_ptr<Attempt> attempt;
    std::atomic<bool> ended = false;
  };

  // Each acts on one decision. A value ends the run.
  using Ending = std::optional<absl::Status>;
  Ending Do(const replay::decision::Settle& decision);
  Ending Do(const replay::decision::Reset& decision);
  Ending Do(const replay::decision::FindTarget& decision);
  Ending Do(schemas::LoadResumedT event);
  Ending Do(schemas::LoadOpenedT event);
  Ending Do(const replay::decision::Start& decision);
  Ending Do(const replay::decision::Wait& decision);
  Ending Do(const schemas::LoadEndedT& event);
  Ending Do(const replay::decision::AskOperator& decision);
  Ending Do(const replay::decision::Refuse& decision);
  Ending Do(const replay::decision::Done& decision);

  std::unique_ptr<Attempt> MakeAttempt(const replay::decision::Start& decision,
                                       JobConnections& job);
  // Journals its start, and shows it as the one that is `number` in its load.
  absl::Status Announce(Attempt& attempt, size_t number) const;
  void NoteEnded(const Attempt& attempt);
  // The nodes that go to the warehouse together, from the one that was picked.
  std::vector<int> ChainFrom(const replay::decision::Start& decision);
  // Runs them on this thread, until one does not succeed.
  absl::Status RunChain(const std::vector<int>& nodes, size_t first_number);

  // Journals a load's opening or resumption with a new token, and syncs.
  template <typename Event>
  absl::Status RecordWithNewToken(Event& event);
  // After an error of the guard.
  Ending Halt(const absl::Status& cause);
  // Frees the slots of attempts that have ended. Returns how many still run.
  int Reap();
  // Ends the running load, which cannot go on, and returns the run's error.
  absl::Status GiveUp(const absl::Status& cause);

  Invocation& invocation_;
  const Context& context_;
  Recorder& recorder_;
  const Loaders* loaders_;
  Loaders renewed_loaders_;

  RunGuard guard_{invocation_};
  replay::Goal goal_;
  replay::Agenda agenda_;
  RunProgress progress_;
  Time run_start_ = 0;
  Time resumed_at_ = 0;  // when this run took up an unfinished load
  std::optional<Time> until_;
  absl::Status held_too_long_;
  std::map<std::string, absl::Status, std::less<>> sources_down_;
  bool settled_ = true;
  bool target_is_new_ = false;  // no load has been opened since it was found
  plan::Retry reconnect_;       // the most patient policy of those who lost their connection
  int setbacks_ = 0;            // connections lost outside attempts, since a load last ended
  int streak_ = 0;              // quick attempts that have succeeded in a row
  bool warned_behind_ = false;
  std::set<std::string> warned_of_inputs_;
  std::set<int> readers_logged_;

  std::mutex turn_;
  std::vector<Slot> slots_;           // one for each job
  std::unique_ptr<Workers> workers_;  // last, so that its tasks end before the rest does
};

}  // namespace windlass::engine
