// The half of `verify` that needs the journal alone.
#include <algorithm>
#include <map>

#include "engine/verify/verify.h"
#include "journal/format.h"
#include "replay/snapshot.h"

namespace windlass::engine {
namespace {

using journal::EventNumber;

// Empty if the step's spans lie end to end up to its watermark.
std::string TilingFault(const replay::StepState& step) {
  std::optional<Time> reached;
  for (const schemas::CoverageT& span : step.coverage) {
    const bool overlay = span.cover == schemas::Cover::Restated ||
                         (span.cover == schemas::Cover::ByHand && span.end <= reached);
    if (overlay) continue;
    if (reached && span.begin != *reached) {
      return fmt::format(
          "`{}` has {} at {}", step.id, span.begin > *reached ? "a hole" : "an overlap",
          FormatWindow({std::min(span.begin, *reached), std::max(span.begin, *reached)}));
    }
    reached = span.end;
  }
  if (!reached || reached == step.receipt.watermark) return {};
  return fmt::format("the windows of `{}` end at {}, not at its watermark", step.id,
                     FormatTime(*reached));
}

class Inspector {
 public:
  explicit Inspector(const journal::Journal& journal) : journal_(journal) {}

  absl::StatusOr<Inspection> Run() && {
    WL_TRY(Note("snapshots", ReadSnapshots()));
    WL_TRY(Note("index", journal_.ReadMarks(1, journal_.last(), journal::Direction::kForward,
                                            [this](EventNumber number) {
                                              marks_.push_back(number);
                                              return true;
                                            })));
    const absl::Status replayed = Replay();
    WL_TRY(Note("chain", replayed));
    found_.replayed = replayed.ok();
    if (found_.replayed) {
      WL_TRY(Note("index", CountLoads()));
      CheckTiling();
    }
    Report("chain", journal_.last() == 0 ? "the journal is empty"
                                         : fmt::format("events {} to {}; head {}", journal_.first(),
                                                       journal_.last(), Hex(journal_.head())));
    Report("snapshots", fmt::format("{} equal to a replay", snapshots_.size()));
    Report("index", fmt::format("{} closed loads equal to a replay", closed_loads_));
    Report("tiling", fmt::format("{} steps without a hole or an overlap", tiled_steps_));
    return std::move(found_);
  }

 private:
  void Fault(const std::string& check, std::string detail) {
    constexpr size_t kMostFaults = 20;
    std::vector<std::string>& faults = faults_[check];
    if (faults.size() < kMostFaults) faults.push_back(std::move(detail));
  }

  // Damage is a fault of `check`; any other error ends the inspection.
  absl::Status Note(const std::string& check, const absl::Status& status) {
    if (!absl::IsDataLoss(status)) return status;
    Fault(check, MessageOf(status));
    return absl::OkStatus();
  }

  void Report(const std::string& check, std::string if_sound) {
    for (std::string& fault : faults_[check]) {
      found_.observations.push_back({check, Observation::Result::kFault, std::move(fault)});
    }
    if (faults_[check].empty() && found_.replayed) {
      found_.observations.push_back({check, Observation::Result::kOk, std::move(if_sound)});
    }
  }

  // Read before the replay, which they may not outlast while a load runs.
  absl::Status ReadSnapshots() {
    WL_ASSIGN(const std::vector<EventNumber> events, journal_.Snapshots());
    for (const EventNumber event : events) {
      if (event < journal_.first()) continue;
      WL_ASSIGN(const auto bytes, journal_.SnapshotAt(event));
      if (!bytes) continue;
      // Encoded afresh, since the build that wrote it may have laid it out otherwise.
      WL_ASSIGN(const replay::State state, replay::DecodeSnapshot(*bytes));
      WL_ASSIGN(const std::vector<EventNumber> still, journal_.Snapshots());
      if (std::ranges::count(still, event) > 0) snapshots_[event] = replay::EncodeSnapshot(state);
    }
    return absl::OkStatus();
  }

  absl::Status Replay() {
    const EventNumber base = journal_.first() - 1;
    WL_ASSIGN(found_.state, replay::Restore(journal_, base));
    if (found_.state.plan_event != 0) {
      WL_TRY(journal_.ReadPlan(found_.state.plan_event,
                               [](const schemas::Event&) { return absl::OkStatus(); }));
    }
    WL_TRY(journal_.Read(base + 1, journal_.last(),
                         [this](const schemas::Event& event) { return Take(event); }));
    if (marked_ != marks_) Fault("index", "the marks differ from the events that call for one");
    return absl::OkStatus();
  }

  absl::Status Take(const schemas::Event& event) {
    replay::State& state = found_.state;
    const bool was_unfinished = state.unfinished() != nullptr;
    const auto* amendment = event.body_as_AmendmentStarted();
    const bool reconciles =
        amendment != nullptr && amendment->action() == schemas::Action::Reconcile;
    if (reconciles || event.body_type() == schemas::Body::WarehouseBound) found_.anchor_due = 0;
    if (reconciles) found_.reconciled = true;
    // A reset forgets the windows so far.
    if (amendment != nullptr && amendment->action() == schemas::Action::Reset) CheckTiling();
    if (journal::IsMarked(event)) marked_.push_back(event.number());

    WL_TRY(replay::Apply(state, event));
    if (const auto snapshot = snapshots_.find(event.number()); snapshot != snapshots_.end()) {
      if (snapshot->second != replay::EncodeSnapshot(state)) {
        Fault("snapshots", fmt::format("the one at event {} differs from a replay", state.event));
      }
    }
    if (!was_unfinished || state.unfinished() != nullptr) return absl::OkStatus();
    if (state.load->state == replay::LoadStatus::Completed) {
      found_.anchor_due = state.load->first_event;
      found_.reconciled = false;
    }
    return Note("index", CheckIndexed(*state.load));
  }

  absl::Status CheckIndexed(const replay::Load& load) {
    ++closed_loads_;
    bool equal = false;
    WL_TRY(journal_.ReadLoads(load.number, load.number, journal::Direction::kBackward,
                              [&](const replay::Load& indexed) {
                                equal = journal::EncodeLoad(indexed) == journal::EncodeLoad(load);
                                return false;
                              }));
    if (!equal)
      Fault("index", fmt::format("load {} is missing, or differs from a replay", load.number));
    return absl::OkStatus();
  }

  absl::Status CountLoads() {
    std::int64_t indexed = 0;
    WL_TRY(journal_.ReadLoads(0, journal::kHighestNumber, journal::Direction::kBackward,
                              [&](const replay::Load& load) {
                                if (load.last_event >= journal_.first()) ++indexed;
                                return true;
                              }));
    if (indexed > closed_loads_) Fault("index", "it lists loads that no event closed");
    return absl::OkStatus();
  }

  void CheckTiling() {
    tiled_steps_ = 0;
    for (const replay::StepState& step : found_.state.steps) {
      if (!step.coverage.empty()) ++tiled_steps_;
      if (std::string fault = TilingFault(step); !fault.empty()) Fault("tiling", std::move(fault));
    }
  }

  const journal::Journal& journal_;
  Inspection found_;
  std::map<std::string, std::vector<std::string>> faults_;  // by check
  std::map<EventNumber, std::string> snapshots_;
  std::vector<EventNumber> marks_;   // as stored
  std::vector<EventNumber> marked_;  // as replayed
  std::int64_t closed_loads_ = 0;
  std::int64_t tiled_steps_ = 0;
};

}  // namespace

absl::StatusOr<Inspection> InspectJournal(const journal::Journal& journal) {
  return Inspector(journal).Run();
}

}  // namespace windlass::engine
