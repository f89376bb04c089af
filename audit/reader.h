// A journal as it was at one moment, for the views. It changes nothing, and works while a load
// runs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/status.h"
#include "journal/journal.h"
#include "plan/plan.h"
#include "replay/state.h"

namespace windlass::audit {

// A version of the plan, as the journal recorded it.
struct PlanVersion {
  journal::EventNumber event = 0;
  replay::Outline outline;
  std::map<std::string, std::string, std::less<>> definitions;  // by step id
  std::map<std::string, std::string> settings;

  // Null for a step that the plan lacks. A partition is not planned; its cube is.
  const replay::Planned* Find(std::string_view id) const;
  // What the step said; for a partition, its cube. Empty for a step that the plan lacks.
  std::string_view DefinitionOf(std::string_view id) const;
};

// Opening takes the same time whatever the history, so open one for each request. Not thread-safe.
class Reader {
 public:
  // What was running is interrupted if nobody holds the lock. With `as_of`, the state is that after
  // the last event up to then, which may take a replay of all history; BadInput if that was pruned.
  // Damage is kDataLoss, with a message for people.
  static absl::StatusOr<Reader> Open(const std::string& folder,
                                     std::optional<Time> as_of = std::nullopt);
  // As Open, on a journal at hand.
  static absl::StatusOr<Reader> Of(std::unique_ptr<journal::Journal> journal,
                                   std::optional<std::string> holder,
                                   std::optional<Time> as_of = std::nullopt);

  // Until the journal has a plan of its own, shows the steps of `plan`, all queued.
  bool has_plan() const { return state_.plan_event != 0; }
  void Assume(const plan::Plan& plan);

  const journal::Journal& journal() const { return *journal_; }
  // Views end at state().event.
  const replay::State& state() const { return state_; }
  // Describes the process that holds the lock.
  const std::optional<std::string>& holder() const { return holder_; }

  // The plan of that PlanRecorded event; an empty one for 0.
  absl::StatusOr<std::shared_ptr<const PlanVersion>> PlanAt(journal::EventNumber event) const;

  // Visits the marked events (see Journal::ReadMarks) from `from` to state().event, oldest or
  // newest first, until `visit` returns false.
  absl::Status ReadMarked(journal::EventNumber from, journal::Direction direction,
                          const std::function<bool(const schemas::Event&)>& visit) const;

 private:
  Reader() = default;

  std::unique_ptr<journal::Journal> journal_;
  replay::State state_;
  std::optional<std::string> holder_;
  mutable std::shared_ptr<const PlanVersion> last_plan_;
};

// The last event at or before `time`, or first() - 1. Where the clock went back, it is one of the
// events at which the journal passes that time.
absl::StatusOr<journal::EventNumber> EventAt(const journal::Journal& journal, Time time);

// Gives damage its place, and the next command. Other errors pass as they are.
absl::Status Explain(const absl::Status& status, const std::string& folder);

}  // namespace windlass::audit
