#include "replay/snapshot.h"

#include "replay/graph.h"
#include "replay/record.h"

namespace windlass::replay {
namespace {

template <typename Value>
std::unique_ptr<Value> Boxed(const std::optional<Value>& value) {
  return value ? std::make_unique<Value>(*value) : nullptr;
}

template <typename Table>
std::optional<typename Table::NativeTableType> Unboxed(const Table* stored) {
  if (stored == nullptr) return std::nullopt;
  typename Table::NativeTableType value;
  stored->UnPackTo(&value);
  return value;
}

schemas::StepSnapshotT SnapshotOf(const StepState& step) {
  schemas::StepSnapshotT stored;
  stored.id = step.id;
  stored.receipt = Pack(step.receipt);
  if (step.proposed) stored.proposed = Pack(*step.proposed);
  stored.work_ended = step.work_ended;
  stored.highest_counter = step.highest_counter;
  stored.durable_counter = step.durable_counter;
  stored.durable_token = step.durable_token;
  stored.load = step.load;
  stored.status = step.status;
  stored.attempts = step.attempts;
  stored.retries = step.retries;
  stored.retry_at = step.retry_at;
  stored.sequence = step.sequence;
  stored.failure = Boxed(step.failure);
  stored.started = step.started;
  stored.ended = step.ended;
  stored.last_successful = step.last_successful;
  stored.completed_event = step.completed_event;
  stored.cut_short = step.cut_short;
  stored.sat_out = step.sat_out;
  stored.tried_to = step.tried_to;
  stored.failing_since = step.failing_since;
  stored.passed_over = step.passed_over;
  stored.warning = step.warning;
  for (const auto& span : step.coverage) {
    stored.coverage.push_back(std::make_unique<schemas::CoverageT>(span));
  }
  return stored;
}

void RestoreStep(const schemas::StepSnapshot& stored, StepState& step) {
  step.receipt = Unpack(stored.receipt());
  if (stored.proposed() != nullptr) step.proposed = Unpack(stored.proposed());
  step.work_ended = stored.work_ended();
  step.highest_counter = stored.highest_counter();
  step.durable_counter = stored.durable_counter();
  step.durable_token = stored.durable_token();
  step.load = stored.load();
  step.status = stored.status();
  step.attempts = stored.attempts();
  step.retries = stored.retries();
  step.retry_at = stored.retry_at();
  step.sequence = stored.sequence();
  step.failure = Unboxed(stored.failure());
  step.started = stored.started();
  step.ended = stored.ended();
  step.last_successful = stored.last_successful();
  step.completed_event = stored.completed_event();
  step.cut_short = stored.cut_short();
  step.sat_out = stored.sat_out();
  step.tried_to = stored.tried_to();
  step.failing_since = stored.failing_since();
  step.passed_over = stored.passed_over();
  step.warning = Text(stored.warning());
  if (stored.coverage() == nullptr) return;
  for (const auto* span : *stored.coverage()) span->UnPackTo(&step.coverage.emplace_back());
}

}  // namespace

std::string EncodeSnapshot(const State& state) {
  schemas::SnapshotT stored;
  stored.event = state.event;
  stored.time = state.time;
  stored.binding = std::make_unique<schemas::WarehouseBoundT>(state.binding);
  stored.plan = std::make_unique<schemas::PlanRecordedT>();
  stored.plan->digest = state.outline->digest;
  stored.plan->isolate = state.outline->isolate;
  stored.plan->projects = state.outline->projects;
  for (const Planned& step : state.outline->steps) {
    stored.plan->steps.push_back(std::make_unique<Planned>(step));
  }
  stored.plan_event = state.plan_event;
  stored.load = Boxed(state.load);
  stored.load_token = state.load_token;
  stored.highest_load = state.highest_load;
  stored.previous_window_load = state.previous_window_load;
  stored.data_event = state.data_event;
  for (const StepState& step : state.steps) {
    stored.steps.push_back(std::make_unique<schemas::StepSnapshotT>(SnapshotOf(step)));
  }
  if (state.amendment) {
    stored.amendment = std::make_unique<schemas::AmendmentStartedT>(Pack(*state.amendment));
  }
  for (const auto& [id, effects] : state.effects) stored.effects.push_back(Pack(id, effects));
  stored.unsettled = state.unsettled;
  stored.overtaken = state.overtaken;
  stored.command = state.command;
  stored.last_run = Boxed(state.last_run);
  if (!state.followed.plan.empty()) {
    stored.followed = std::make_unique<schemas::FollowedT>(state.followed);
  }

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(schemas::Snapshot::Pack(builder, &stored));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

absl::StatusOr<State> DecodeSnapshot(std::string_view bytes) {
  const std::vector<std::uint8_t> aligned(bytes.begin(), bytes.end());
  constexpr flatbuffers::uoffset_t kMaxDepth = 16;
  flatbuffers::Verifier verifier(aligned.data(), aligned.size(), kMaxDepth, aligned.size());
  const auto damaged = [] { return absl::DataLossError("a snapshot cannot be read"); };
  if (!verifier.VerifyBuffer<schemas::Snapshot>(nullptr)) return damaged();
  const auto& stored = *flatbuffers::GetRoot<schemas::Snapshot>(aligned.data());
  if (stored.binding() == nullptr || stored.plan() == nullptr) return damaged();

  State state;
  state.event = stored.event();
  state.time = stored.time();
  stored.binding()->UnPackTo(&state.binding);
  state.outline = std::make_shared<Outline>(Unpack(*stored.plan()));
  if (!IsSound(*state.outline)) return damaged();
  state.plan_event = stored.plan_event();
  state.load = Unboxed(stored.load());
  state.load_token = stored.load_token();
  state.highest_load = stored.highest_load();
  state.previous_window_load = stored.previous_window_load();
  state.data_event = stored.data_event();
  if (stored.steps() != nullptr) {
    state.steps.reserve(stored.steps()->size());
    for (const auto* step : *stored.steps()) RestoreStep(*step, state.FindOrAdd(Text(step->id())));
  }
  if (stored.amendment() != nullptr) state.amendment = Unpack(*stored.amendment());
  if (stored.effects() != nullptr) {
    for (const auto* step : *stored.effects()) {
      state.effects.emplace_hint(state.effects.end(), Text(step->step()), Unpack(*step));
    }
  }
  state.unsettled = stored.unsettled();
  state.overtaken = stored.overtaken();
  state.command = Text(stored.command());
  state.last_run = Unboxed(stored.last_run());
  if (stored.followed() != nullptr) stored.followed()->UnPackTo(&state.followed);
  return state;
}

}  // namespace windlass::replay
