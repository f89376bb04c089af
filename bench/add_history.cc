// add_history PLAN EVENTS: grows the journal of a plan that has completed a load to that many
// events, with loads of one minute that run no SQL, and moves the warehouse's receipts to match.
#include <absl/strings/numbers.h>

#include <cstdio>

#include "engine/invocation.h"
#include "journal/files.h"
#include "journal/rocks.h"
#include "plan/reader.h"
#include "replay/move.h"
#include "replay/snapshot.h"

namespace windlass::bench {
namespace {

// As engine::Recorder, but on a store for bulk, and with no sync.
class Historian {
 public:
  Historian(journal::Journal& journal, replay::State& state, engine::World& world)
      : journal_(journal), state_(state), world_(world) {}

  absl::Status AddLoad() {
    schemas::LoadOpenedT opened;
    opened.load = state_.highest_load + 1;
    opened.window_begin = state_.load->window_end;
    opened.window_end = opened.window_begin + kMinute;
    WL_TRY(Record(opened));
    for (const replay::Planned& planned : state_.outline->steps) {
      if (planned.kind == replay::StepKind::Windowed) WL_TRY(AddAttempt(planned));
    }
    schemas::LoadEndedT ended;
    ended.load = opened.load;
    ended.state = replay::LoadStatus::Completed;
    ended.closed = true;
    return Record(ended, /*closes=*/true);
  }

 private:
  absl::Status AddAttempt(const replay::Planned& planned) {
    const replay::Load& load = *state_.load;
    const Window window = {load.window_begin, load.window_end};
    schemas::AttemptStartedT started;
    started.step = planned.id;
    started.load = load.number;
    started.attempt = 1;
    started.window_begin = window.begin;
    started.window_end = window.end;
    started.receipt = replay::Pack(replay::Finished(
        replay::Begun(state_.Of(planned.id), load, window, world_.Random()), planned));
    WL_TRY(Record(started));
    schemas::SequenceRanT ran;
    ran.step = planned.id;
    ran.sequence = 1;
    ran.rows = 1;
    ran.duration = 50 + started.receipt->token % 100;
    ran.sql = "INSERT INTO t VALUES (:window_begin, :window_end)";
    ran.place = "windlass.toml:10";
    WL_TRY(Record(ran));
    schemas::AttemptEndedT ended;
    ended.step = planned.id;
    ended.state = replay::StepStatus::Completed;
    return Record(ended);
  }

  template <typename Body>
  absl::Status Record(const Body& body, bool closes = false) {
    const std::string_view event = replay::Encode(builder_, state_.event + 1, WallTime(), body);
    WL_TRY(replay::Apply(state_, *schemas::GetEvent(event.data())));
    WL_TRY(journal_.Append(event, closes ? &*state_.load : nullptr));
    if (state_.event % world_.snapshot_interval != 0) return absl::OkStatus();
    return journal_.PutSnapshot(replay::EncodeSnapshot(state_));
  }

  journal::Journal& journal_;
  replay::State& state_;
  engine::World& world_;
  flatbuffers::FlatBufferBuilder builder_;
};

absl::Status AddHistory(const std::string& file, std::int64_t events) {
  WL_ASSIGN(const plan::Plan plan, plan::Read(file));
  const auto world = engine::MakeRealWorld();
  WL_ASSIGN(const auto lock, journal::LockFolder(plan.state, "add_history"));
  WL_ASSIGN(auto store, journal::OpenRocks(journal::JournalPath(plan.state), journal::kBulk));
  WL_ASSIGN(const auto journal, journal::Journal::Open(std::move(store)));
  WL_ASSIGN(replay::State state, replay::Restore(*journal, journal->last()));
  if (!state.load || state.unfinished() != nullptr) return BadInput("complete a load first");

  const replay::State before = state;
  Historian historian(*journal, state, *world);
  while (state.event < events) WL_TRY(historian.AddLoad());

  std::vector<database::ReceiptMove> moves;
  for (const replay::StepState& step : state.steps) {
    const Receipt& old = before.Of(step.id).receipt;
    if (!old.SameMove(step.receipt)) moves.push_back(engine::MoveOf(step.id, old, step.receipt));
  }
  WL_ASSIGN(
      const auto warehouse,
      world->Connect(loaders::SettingsOf(plan, plan.warehouse, database::Role::kWarehouse), {}));
  WL_TRY(engine::CommitMoves(*warehouse, moves));
  return warehouse->receipts().Flush({state.binding.journal, state.event, Hex(journal->head())});
}

}  // namespace
}  // namespace windlass::bench

int main(int argc, char** argv) {
  std::int64_t events = 0;
  const absl::Status status = argc == 3 && absl::SimpleAtoi(argv[2], &events)
                                  ? windlass::bench::AddHistory(argv[1], events)
                                  : windlass::BadInput("usage: add_history PLAN EVENTS");
  if (!status.ok()) std::fprintf(stderr, "%s\n", windlass::MessageOf(status).c_str());
  return windlass::ExitCode(status);
}
