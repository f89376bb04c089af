#include "audit/load.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "replay/graph.h"
#include "replay/record.h"
#include "replay/view.h"

namespace windlass::audit {
namespace {

using replay::StepStatus;
using replay::Text;
using schemas::Verdict;

StepStatus StatusAfter(Outcome outcome) {
  constexpr std::array kStatuses = {
      StepStatus::Running, StepStatus::Completed, StepStatus::Failed, StepStatus::Interrupted,
      StepStatus::InDoubt, StepStatus::Queued,    StepStatus::Queued};
  return kStatuses[static_cast<size_t>(outcome)];
}

// Follows one load's events. It needs no state from before them, which only a replay could give.
class LoadFollower {
 public:
  LoadFollower(const Reader& reader, LoadDetail& detail, Depth depth)
      : reader_(reader), detail_(detail), depth_(depth) {}

  absl::Status Take(const schemas::Event& event) {
    if (event.body_type() == schemas::Body::RunStarted) Interrupt();
    time_ = event.time();
    if (const auto* started = event.body_as_AttemptStarted()) {
      Start(*started);
    } else if (const auto* sequence = event.body_as_SequenceRan()) {
      Ran(*sequence);
    } else if (const auto* ended = event.body_as_AttemptEnded()) {
      End(*ended);
    } else if (const auto* began = event.body_as_WorkBegan()) {
      tracks_[std::string(Text(began->step()))].outside = true;
    } else if (const auto* work = event.body_as_WorkEnded()) {
      EndWork(*work);
    } else if (const auto* settled = event.body_as_ReceiptSettled()) {
      Settle(*settled);
    } else if (event.body_type() == schemas::Body::LoadOpened ||
               event.body_type() == schemas::Body::LoadResumed) {
      token_drawn_at_ = time_;
      token_plan_ = detail_.plan;
      detail_.working_since = time_;
      Amend(event, /*inside=*/true);
    } else if (event.body_type() == schemas::Body::LoadEnded) {
      StopClock();
    } else if (event.body_type() == schemas::Body::RunEnded) {
      Interrupt();
    } else if (event.body_type() == schemas::Body::PlanRecorded) {
      WL_ASSIGN(detail_.plan, reader_.PlanAt(event.number()));
    } else {
      Amend(event, /*inside=*/true);
    }
    return absl::OkStatus();
  }

  // For the marked events after the load.
  void TakeLater(const schemas::Event& event) {
    if (const auto* settled = event.body_as_ReceiptSettled()) {
      Retract(*settled);
    } else {
      Amend(event, /*inside=*/false);
    }
  }

  void Interrupt() {
    StopClock();
    for (const size_t index : running_) {
      Attempt& attempt = detail_.attempts[index];
      attempt.ended = time_;
      attempt.outcome = attempt.failure ? Outcome::kFailed : Outcome::kInterrupted;
      if (tracks_[attempt.step].outside && !IsIdempotent(attempt)) {
        attempt.outcome = Outcome::kInDoubt;
      }
    }
    running_.clear();
  }

  // False for a step's former id.
  bool Knows(const std::string& id) const { return tracks_.contains(id); }

  StepResult ResultOf(const std::string& id, const replay::Planned* planned) const {
    StepResult result{.id = id, .project = planned != nullptr ? planned->project : ""};
    const auto found = tracks_.find(id);
    const Track none;
    const Track& track = found != tracks_.end() ? found->second : none;
    result.state = UntriedStatus(track, planned);
    if (!track.attempts.empty()) {
      const Attempt& last = detail_.attempts[track.attempts.back()];
      result.attempts = static_cast<int>(track.attempts.size());
      result.started = detail_.attempts[track.attempts.front()].started;
      result.ended = last.ended;
      for (const size_t index : track.attempts)
        result.duration += detail_.attempts[index].duration();
      result.last_duration = last.duration();
      if (last.outcome == Outcome::kCompleted) result.counts = last.counts;
      // A load completes without a step that failed only if that was disabled or removed.
      result.state = result.state == StepStatus::Disabled && last.outcome != Outcome::kCompleted
                         ? StepStatus::Disabled
                         : StatusAfter(last.outcome);
    }
    if (track.done_elsewhere) result.state = StepStatus::Completed;
    result.unverified = track.by_hand.has_value();
    if (track.by_hand) result.ended = track.by_hand;
    return result;
  }

 private:
  struct Track {
    std::vector<size_t> attempts;  // indexes into LoadDetail::attempts
    std::int64_t commits = 0;      // of the receipt that stands for its work in this load
    bool outside = false;          // work outside a transaction has begun, and not ended
    bool work_failed = false;
    bool done_elsewhere = false;  // by hand, or by another host
    bool skipped = false;
    std::optional<Time> by_hand;
  };

  static bool IsIdempotent(const Attempt& attempt) {
    const replay::Planned* planned = attempt.plan->Find(attempt.step);
    return planned != nullptr && planned->idempotent;
  }

  void StopClock() {
    const std::optional<Time> since = std::exchange(detail_.working_since, std::nullopt);
    if (since) detail_.worked += std::max<Duration>(time_ - *since, 0);
  }

  StepStatus UntriedStatus(const Track& track, const replay::Planned* planned) const {
    const replay::Load& load = detail_.load;
    if (planned != nullptr && !planned->enabled) return StepStatus::Disabled;
    if (planned == nullptr || load.state == replay::LoadStatus::Completed ||
        planned->kind == replay::StepKind::Setup) {
      return StepStatus::Completed;
    }
    bool had_work = true;
    if (planned->kind == replay::StepKind::Windowed) {
      if (load.kind == replay::LoadKind::Restate) {
        had_work = std::ranges::binary_search(load.steps, planned->id);
      } else if (load.kind == replay::LoadKind::Prepare) {
        had_work = planned->phase == "procedure";
      } else if (discarded_) {
        had_work = track.skipped;
      }
    }
    return had_work ? StepStatus::Stopped : StepStatus::Completed;
  }

  // The step's newest attempt; null if it has none.
  Attempt* Newest(const Track& track) {
    return track.attempts.empty() ? nullptr : &detail_.attempts[track.attempts.back()];
  }
  template <typename Body>
  Track& TrackOf(const Body& event) {
    return tracks_[std::string(Text(event.step()))];
  }

  void Start(const schemas::AttemptStarted& event) {
    Track& track = TrackOf(event);
    track = {.attempts = std::move(track.attempts),
             .commits = event.receipt() != nullptr ? event.receipt()->commits() : 0};
    track.attempts.push_back(detail_.attempts.size());
    running_.insert(detail_.attempts.size());
    Attempt& attempt = detail_.attempts.emplace_back();
    attempt.step = Text(event.step());
    attempt.number = event.attempt();
    if (event.window_begin() != 0 || event.window_end() != 0) {
      attempt.window = {event.window_begin(), event.window_end()};
    }
    attempt.started = token_drawn_at_ = time_;
    attempt.plan = detail_.plan;
  }

  void Ran(const schemas::SequenceRan& event) {
    Attempt* attempt = Newest(TrackOf(event));
    if (attempt == nullptr) return;
    const auto counts = replay::RowCounts::Of(event);
    attempt->counts += counts;
    if (depth_ != Depth::kSequences) return;
    attempt->sequences.push_back({.number = event.sequence(),
                                  .rows = event.rows(),
                                  .counts = counts,
                                  .duration = event.duration(),
                                  .sql = std::string(Text(event.sql())),
                                  .place = std::string(Text(event.place())),
                                  .note = std::string(Text(event.note()))});
  }

  void EndWork(const schemas::WorkEnded& event) {
    Track& track = TrackOf(event);
    Attempt* attempt = Newest(track);
    if (attempt == nullptr || event.receipt() == nullptr) return;
    track.outside = false;
    track.work_failed = event.receipt()->commits() <= track.commits;
    track.commits = event.receipt()->commits();
    if (event.failure() != nullptr) event.failure()->UnPackTo(&attempt->failure.emplace());
  }

  void End(const schemas::AttemptEnded& event) {
    const Track& track = TrackOf(event);
    Attempt* attempt = Newest(track);
    if (attempt == nullptr) return;
    running_.erase(track.attempts.back());
    attempt->ended = time_;
    if (event.failure() != nullptr) event.failure()->UnPackTo(&attempt->failure.emplace());
    if (event.state() == StepStatus::Completed) {
      const bool committed = event.move() == schemas::Move::Committed;
      attempt->outcome = committed ? Outcome::kCompleted : Outcome::kInterrupted;
    } else if (event.state() == StepStatus::InDoubt) {
      attempt->outcome = Outcome::kInDoubt;
    } else {
      const bool stopped = event.state() == StepStatus::Interrupted;
      attempt->outcome = stopped ? Outcome::kInterrupted : Outcome::kFailed;
    }
  }

  void Settle(const schemas::ReceiptSettled& event) {
    Track& track = TrackOf(event);
    Attempt* attempt = Newest(track);
    const Receipt found = replay::Unpack(event.receipt());
    if (event.verdict() == Verdict::Committed && attempt != nullptr) {
      if (found.pending && !IsIdempotent(*attempt)) attempt->outcome = Outcome::kInDoubt;
      if (found.pending || track.work_failed) return;
      attempt->outcome = Outcome::kCompleted;
      attempt->failure.reset();
    } else if (event.verdict() == Verdict::Committed && found.load == detail_.load.number) {
      AddLostStart(event, found);
    } else if (event.verdict() == Verdict::Adopted) {
      const bool pending = attempt != nullptr && attempt->outcome != Outcome::kCompleted;
      if ((attempt == nullptr || pending) && replay::HasNewWindow(detail_.load) &&
          found.watermark >= detail_.load.window_end) {
        track.done_elsewhere = true;
        track.commits = found.commits;
      }
    } else if (event.verdict() != Verdict::NotCommitted) {
      Retract(event);
    }
  }

  // A power cut took the events of this attempt, so its receipt is all that is known.
  void AddLostStart(const schemas::ReceiptSettled& event, const Receipt& found) {
    Track& track = TrackOf(event);
    track = {.attempts = {detail_.attempts.size()}, .commits = found.commits};
    Attempt& attempt = detail_.attempts.emplace_back();
    attempt.step = Text(event.step());
    attempt.number = 1;
    if (!found.window.empty()) attempt.window = found.window;
    attempt.ended = attempt.started = token_drawn_at_;
    attempt.outcome = Outcome::kCompleted;
    attempt.plan = token_plan_;
  }

  void Retract(const schemas::ReceiptSettled& event) {
    std::string id(Text(event.step()));
    if (const auto former = former_ids_.find(id); former != former_ids_.end()) id = former->second;
    const auto found = tracks_.find(id);
    if (found == tracks_.end()) return;
    Track& track = found->second;
    const std::int64_t commits = event.receipt() != nullptr ? event.receipt()->commits() : 0;
    if (commits >= track.commits) return;
    // A step commits once in a load, or more often if it is a report whose facts changed.
    std::int64_t undone = track.commits - commits;
    track.commits = commits;
    if (std::exchange(track.done_elsewhere, false)) --undone;
    track.by_hand.reset();
    for (auto index = track.attempts.rbegin(); undone > 0 && index != track.attempts.rend();
         ++index) {
      Outcome& outcome = detail_.attempts[*index].outcome;
      if (outcome != Outcome::kCompleted) continue;
      outcome = event.verdict() == Verdict::Lost ? Outcome::kLost : Outcome::kRewound;
      --undone;
    }
  }

  void Amend(const schemas::Event& event, bool inside) {
    if (const auto* started = event.body_as_AmendmentStarted()) {
      amendment_ = replay::Unpack(*started);
    }
    if (auto action = inside ? ActionOf(event) : std::nullopt) {
      detail_.actions.push_back(*std::move(action));
    }
    const auto* ended = event.body_as_AmendmentEnded();
    if (ended == nullptr || !amendment_) return;
    const replay::Amendment amendment = *std::exchange(amendment_, std::nullopt);
    if (inside && !detail_.actions.empty() && !detail_.actions.back().applied) {
      detail_.actions.back().applied = ended->applied();
    }
    if (!ended->applied()) return;
    for (const replay::Amendment::Change& change : amendment.changes) {
      if (!change.was.empty()) Rename(change, inside);
      if (!inside) continue;
      Track& track = tracks_[change.step];
      if (amendment.action == schemas::Action::Complete) {
        track.by_hand = time_;
        track.done_elsewhere = true;
        track.commits = change.receipt.commits;
      } else if (amendment.action == schemas::Action::Discard) {
        discarded_ = track.skipped = true;
      }
    }
  }

  void Rename(const replay::Amendment::Change& change, bool inside) {
    if (inside) {
      if (auto track = tracks_.extract(change.was)) tracks_[change.step] = track.mapped();
      return;
    }
    const auto earlier = former_ids_.find(change.was);
    former_ids_[change.step] = earlier != former_ids_.end() ? earlier->second : change.was;
    former_ids_[change.was] = "";
  }

  const Reader& reader_;
  LoadDetail& detail_;
  const Depth depth_;
  Time time_ = 0;
  // For AddLostStart: the earliest time at which such an attempt can have started, and the plan
  // then.
  Time token_drawn_at_ = 0;
  std::shared_ptr<const PlanVersion> token_plan_;
  std::unordered_map<std::string, Track> tracks_;
  std::set<size_t> running_;
  std::optional<replay::Amendment> amendment_;
  bool discarded_ = false;
  std::map<std::string, std::string> former_ids_;  // of steps renamed after the load
};

// An unfinished load stands as the state says, which also knows what is stopped and what is due.
void ListUnfinished(const Reader& reader, const LoadFollower& follower, LoadDetail& detail) {
  for (const replay::StepView& view : replay::Describe(reader.state())) {
    detail.steps.push_back(follower.ResultOf(view.id, view.planned));
    detail.steps.back().state = view.status;
  }
}

void ListClosed(const LoadFollower& follower, LoadDetail& detail) {
  for (const replay::Planned& planned : detail.plan->outline.steps) {
    detail.steps.push_back(follower.ResultOf(planned.id, &planned));
  }
}

// Partitions, and steps that left the plan while the load was unfinished.
void ListOthers(const LoadFollower& follower, LoadDetail& detail) {
  std::set<std::string> listed;
  for (const StepResult& step : detail.steps) listed.insert(step.id);
  for (const Attempt& attempt : detail.attempts) {
    if (follower.Knows(attempt.step) && listed.insert(attempt.step).second) {
      detail.steps.push_back(follower.ResultOf(attempt.step, nullptr));
    }
  }
}

}  // namespace

std::string_view Name(Outcome outcome) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"running", "completed", "failed", "interrupted", "in_doubt", "lost", "rewound"});
  return kNames[static_cast<size_t>(outcome)];
}

absl::StatusOr<LoadDetail> ReadLoad(const Reader& reader, const replay::Load& load, Depth depth) {
  LoadDetail detail{.load = load};
  WL_ASSIGN(detail.plan, reader.PlanAt(load.plan_event));
  LoadFollower follower(reader, detail, depth);
  WL_TRY(reader.journal().Read(
      load.first_event, load.last_event,
      [&follower](const schemas::Event& event) { return follower.Take(event); }));
  if (load.state != replay::LoadStatus::Running) follower.Interrupt();

  WL_TRY(reader.ReadMarked(load.last_event + 1, journal::Direction::kForward,
                           [&follower](const schemas::Event& event) {
                             follower.TakeLater(event);
                             return true;
                           }));

  if (load.closed) {
    ListClosed(follower, detail);
  } else {
    ListUnfinished(reader, follower, detail);
  }
  ListOthers(follower, detail);
  return detail;
}

}  // namespace windlass::audit
