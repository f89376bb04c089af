#include "replay/apply.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "replay/coverage.h"
#include "replay/graph.h"
#include "replay/record.h"
#include "replay/standing.h"

namespace windlass::replay {
namespace {

using schemas::Action;
using schemas::Cover;
using schemas::Verdict;

absl::Status Misfit(const State& state, std::string_view why) {
  return absl::DataLossError(fmt::format("event {} of the journal {}", state.event, why));
}

void TakeFailure(StepState& step, const schemas::Failure* failure) {
  if (failure == nullptr) return;
  failure->UnPackTo(&step.failure.emplace());
  if (failure->sequence() != 0) step.sequence = failure->sequence();
}

void Queue(StepState& step) {
  step.status = StepStatus::Queued;
  step.retries = 0;
  step.retry_at = 0;
}

void JoinLoad(StepState& step, std::int64_t load) {
  if (step.load == load) return;
  Queue(step);
  step.load = load;
  step.attempts = 0;
  step.sequence = 0;
  step.failure.reset();
}

void MarkDurable(StepState& step) {
  step.durable_counter = step.receipt.counter;
  step.durable_token = step.receipt.token;
}

void EndFailing(StepState& step) {
  step.tried_to = 0;
  step.failing_since = 0;
}

void SetReceipt(StepState& step, Receipt&& receipt) {
  // To stage or restate an earlier window does not make up for one that it owes.
  if (receipt.watermark != step.receipt.watermark ||
      receipt.reset_counter != step.receipt.reset_counter ||
      (receipt.commits > step.receipt.commits && step.tried_to == 0)) {
    EndFailing(step);
  }
  if (receipt.counter < step.receipt.counter || receipt.watermark < step.receipt.watermark) {
    TrimCoverage(step, receipt);
  }
  step.highest_counter = std::max(step.highest_counter, receipt.counter);
  step.receipt = std::move(receipt);
  step.proposed.reset();
  step.work_ended = false;
}

void Propose(StepState& step, const schemas::Receipt* receipt) {
  step.proposed = Unpack(receipt);
  step.highest_counter = std::max(step.highest_counter, step.proposed->counter);
}

void MarkCompleted(State& state, StepState& step) {
  step.status = StepStatus::Completed;
  step.failure.reset();
  step.retry_at = 0;
  step.last_successful = state.time;
  step.completed_event = state.event;
  const Identity identity = Identify(*state.outline, step.id);
  if (!identity.report()) {
    state.data_event = state.event;
  } else if (identity.kind != StepKind::Dimension && !identity.partition) {
    ++state.revision;  // its partitions may have changed
    // Defined a second time in one load, its partitions are new ones, and have not failed.
    if (step.attempts <= 1) return;
    const std::string prefix = step.id + "/";
    for (StepState& other : state.steps) {
      if (other.status == StepStatus::Failed && other.id.starts_with(prefix)) Queue(other);
    }
  }
}

schemas::CoverageT SpanOf(Window window, Cover cover, std::int64_t load) {
  schemas::CoverageT span;
  span.begin = window.begin;
  span.end = window.end;
  span.cover = cover;
  span.first_load = span.last_load = load;
  return span;
}

// An attempt's own move is in the warehouse.
void TakeMove(State& state, StepState& step, Receipt&& receipt) {
  if (receipt.commits > step.receipt.commits) {
    const Cover cover =
        receipt.watermark == step.receipt.watermark ? Cover::Restated : Cover::Loaded;
    AddCoverage(step, SpanOf(receipt.window, cover, receipt.load), state.previous_window_load);
    MarkCompleted(state, step);
  }
  step.cut_short = false;
  SetReceipt(step, std::move(receipt));
}

// The cube's own step has looked at these partitions. One whose last attempt failed, or has no
// outcome, still gets another.
void MarkUnchanged(State& state, const StepState& cube, const flatbuffers::Vector<int>& ranges) {
  for (flatbuffers::uoffset_t i = 0; i + 1 < ranges.size(); i += 2) {
    for (int part = std::max(ranges[i], 1); part <= std::min(ranges[i + 1], cube.receipt.parts);
         ++part) {
      const std::string id = fmt::format("{}/{}", cube.id, part);
      if (state.Find(id) == nullptr) break;
      StepState& step = state.FindOrAdd(id);
      if (step.receipt.commits == 0 || step.proposed || step.cut_short || step.failure) continue;
      JoinLoad(step, cube.load);
      step.status = StepStatus::Completed;
      step.started = step.ended = step.last_successful = state.time;
      step.completed_event = state.event + 1;  // after its definition, and before any other commit
    }
  }
}

// To finish a load while some step stands at another end could let a step read a staging table that
// holds another window. Such a load gives way to new ones, which draw level first.
void NoteOvertaking(State& state, const StepState& step, const Receipt& receipt) {
  const Load* load = state.unfinished();
  if (load == nullptr || load->kind > LoadKind::CatchUp) return;
  // In a load of reports alone, only a step that falls behind its end has a window to load.
  if (!HasNewWindow(*load) && receipt.watermark >= load->window_end) return;
  const bool moved = receipt.watermark != step.receipt.watermark;
  const bool staged_another = !moved && receipt.commits > step.receipt.commits &&
                              receipt.window.end != load->window_end && HasNewWindow(*load) &&
                              !state.EffectsOf(step.id).With(use::kEmpty).empty() &&
                              !receipt.window.empty();
  if ((moved && receipt.watermark != load->window_end) || staged_another ||
      (receipt.pending && receipt.watermark < receipt.window.end && !receipt.window.empty() &&
       receipt.window.end != load->window_end)) {
    state.overtaken = true;
  }
}

// The same danger, from steps that were switched back on during the load: one of them is about to
// move on, while a later one has yet to load the time that it has.
bool ReturnedAhead(const State& state) {
  const Load& load = *state.load;
  std::optional<Time> ahead;
  for (const Planned& planned : state.outline->steps) {
    if (!planned.enabled || planned.kind != StepKind::Windowed) continue;
    const StepState& step = state.Of(planned.id);
    if (step.sat_out != load.number) continue;
    if (WatermarkOf(planned, step) < ahead) return true;
    if (step.receipt.watermark < load.window_end) ahead = std::max(ahead, step.receipt.watermark);
  }
  return false;
}

// A load that is closed and was not finished leaves its window owed by those that had begun it.
void CarryOver(State& state) {
  const Load& load = *state.load;
  for (StepState& step : state.steps) {
    if (step.load != load.number || step.status == StepStatus::Completed) continue;
    const Planned* planned = FindPlanned(*state.outline, step.id);
    if (HasNewWindow(load) && planned != nullptr && planned->kind == StepKind::Windowed &&
        WatermarkOf(*planned, step) < load.window_end) {
      step.tried_to = load.window_end;
    }
    if (step.status == StepStatus::Failed) step.failing_since = FailingSince(state, step);
  }
}

// So that a step's coverage does not grow with the loads that were for other steps.
void NotePassedOver(State& state) {
  const Load& load = *state.load;
  for (StepState& step : state.steps) {
    if (GoesOnFrom(step, state.previous_window_load) &&
        (step.coverage.back().end >= load.window_end || LeavesOut(load, step.id))) {
      step.passed_over = load.number;
    }
  }
}

void EndLoad(State& state, LoadStatus status, bool closed, std::string_view note) {
  Load& load = *state.load;
  if (load.state == LoadStatus::Running || status == LoadStatus::Discarded) load.ended = state.time;
  load.state = status;
  load.closed = closed;
  load.released = false;
  load.note = note;
  for (StepState& step : state.steps) {
    if (closed) MarkDurable(step);
    if (step.status == StepStatus::Queued && step.retry_at != 0) step.status = StepStatus::Failed;
  }
  if (!closed) return;
  state.overtaken = false;
  if (load.partial && HasNewWindow(load)) NotePassedOver(state);
  if (load.kind != LoadKind::Restate && status != LoadStatus::Completed &&
      status != LoadStatus::Discarded) {
    CarryOver(state);
  }
}

absl::Status On(State& state, const schemas::RunStarted& event) {
  state.command = Text(event.command());
  state.unsettled = false;
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::RunEnded& event) {
  if (state.command == "run" || state.command == "prepare") {
    schemas::RunT& run = state.last_run.emplace();
    run.ended = state.time;
    run.exit_code = event.exit_code();
    run.message = Text(event.message());
  }
  Abandon(state);
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::WarehouseBound& event) {
  event.UnPackTo(&state.binding);
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::PlanRecorded& event) {
  auto outline = std::make_shared<Outline>(Unpack(event));
  if (!IsSound(*outline)) return Misfit(state, "holds a plan whose steps do not fit together");
  state.outline = std::move(outline);
  state.plan_event = state.event;
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::LoadOpened& event) {
  if (state.unfinished() != nullptr || event.load() <= state.highest_load) {
    return Misfit(state, "opens a load out of turn");
  }
  if (state.load && HasNewWindow(*state.load)) state.previous_window_load = state.load->number;
  Load& load = state.load.emplace();
  load.number = state.highest_load = event.load();
  state.load_token = event.token();
  load.kind = event.kind();
  load.mode = event.mode();
  load.window_begin = event.window_begin();
  load.window_end = event.window_end();
  load.started = state.time;
  load.first_event = load.last_event = state.event;
  load.plan_event = state.plan_event;
  for (const auto& [stored, ids] :
       {std::pair(event.steps(), &load.steps), std::pair(event.only(), &load.only),
        std::pair(event.left_out(), &load.left_out)}) {
    if (stored == nullptr) continue;
    for (const auto* step : *stored) ids->push_back(step->str());
    std::ranges::sort(*ids);
  }
  load.partial = event.partial();
  load.selected = event.selected();
  load.unchecked = event.unchecked();
  load.restate_begin = event.restate_begin();
  load.restate_end = event.restate_end();
  for (const Planned& planned : state.outline->steps) {
    if (!planned.enabled && planned.kind == StepKind::Windowed) {
      state.FindOrAdd(planned.id).sat_out = load.number;
    }
  }
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::LoadResumed& event) {
  if (state.unfinished() == nullptr || state.load->number != event.load() ||
      state.load->recoveries == std::numeric_limits<int>::max()) {
    return Misfit(state, "resumes a load that is not unfinished");
  }
  Load& load = *state.load;
  // A step may have failed on a row that has since been corrected where a mirror has it from.
  for (const Planned& planned : state.outline->steps) {
    if (!planned.every_run || load.state != LoadStatus::Failed) continue;
    if (state.Of(planned.id).status != StepStatus::Completed) continue;
    state.FindOrAdd(planned.id).completed_event = 0;
  }
  load.state = LoadStatus::Running;
  load.ended = 0;
  load.released = false;
  load.note.clear();
  ++load.recoveries;
  state.load_token = event.token();
  if (HasNewWindow(load) && ReturnedAhead(state)) state.overtaken = true;
  for (StepState& step : state.steps) {
    // Requeue in-doubt steps too. Their pending receipt still blocks them, unless the plan has
    // since called them idempotent.
    const bool waits = !event.requeue() && step.status == StepStatus::Failed;
    if (step.load == load.number && step.status != StepStatus::Completed && !waits) Queue(step);
  }
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::LoadEnded& event) {
  if (state.unfinished() == nullptr || state.load->number != event.load()) {
    return Misfit(state, "ends a load that is not unfinished");
  }
  EndLoad(state, event.state(), event.closed(), Text(event.note()));
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::AttemptStarted& event) {
  StepState& step = state.FindOrAdd(Text(event.step()));
  if (state.unfinished() == nullptr || state.load->number != event.load() || step.proposed ||
      event.receipt() == nullptr || event.receipt()->counter() <= step.highest_counter) {
    return Misfit(state, "starts an attempt out of turn");
  }
  JoinLoad(step, event.load());
  step.status = StepStatus::Running;
  step.attempts = event.attempt();
  step.retry_at = 0;
  step.sequence = 0;
  step.failure.reset();
  step.started = state.time;
  step.ended = 0;
  Propose(step, event.receipt());
  return absl::OkStatus();
}

absl::Status On(State& /*state*/, StepState& step, const schemas::SequenceRan& event) {
  step.sequence = event.sequence();
  return absl::OkStatus();
}

absl::Status On(State& state, StepState& step, const schemas::WorkBegan& /*event*/) {
  if (!step.proposed) return Misfit(state, "begins work without a pending receipt");
  SetReceipt(step, Receipt(*step.proposed));
  return absl::OkStatus();
}

absl::Status On(State& state, StepState& step, const schemas::WorkEnded& event) {
  if (event.receipt() == nullptr) return Misfit(state, "ends work without a receipt");
  Propose(step, event.receipt());
  step.work_ended = true;
  TakeFailure(step, event.failure());
  return absl::OkStatus();
}

absl::Status On(State& state, StepState& step, const schemas::AttemptEnded& event) {
  step.status = event.state();
  step.ended = state.time;
  step.retry_at = event.retry_at();
  if (step.status == StepStatus::Queued) ++step.retries;
  TakeFailure(step, event.failure());
  step.cut_short = event.move() == schemas::Move::Unknown;
  if (event.move() == schemas::Move::Committed) {
    if (!step.proposed) return Misfit(state, "commits a receipt that was not proposed");
    Receipt& receipt = *step.proposed;
    if (event.parts() != 0) receipt.parts = event.parts();
    if (event.note() != nullptr) receipt.note = Text(event.note());
    step.warning = Text(event.warning());
    if (event.sets_position()) receipt.position = Text(event.position());
    TakeMove(state, step, std::move(receipt));
    if (event.unchanged_parts() != nullptr) MarkUnchanged(state, step, *event.unchanged_parts());
  } else if (event.move() == schemas::Move::RolledBack) {
    step.proposed.reset();
  } else if (step.proposed) {
    state.unsettled = true;
  }
  return absl::OkStatus();
}

// Covers what a receipt stands for and the journal has not seen. Across a `reset`, that is all.
void CoverUnseen(StepState& step, const Receipt& receipt, Time start) {
  std::optional<Time> seen = step.receipt.watermark;
  const bool below_all = !step.coverage.empty() && receipt.watermark <= step.coverage.front().begin;
  if (receipt.reset_counter != step.receipt.reset_counter || below_all) {
    step.coverage.clear();
    seen.reset();
  }
  if (receipt.watermark <= seen) return;
  const Time begin = seen.value_or(std::min(start, *receipt.watermark));
  AddCoverage(step, SpanOf({begin, *receipt.watermark}, Cover::Adopted, receipt.load), 0);
}

void Adopt(State& state, StepState& step, Receipt&& receipt, Time start) {
  NoteOvertaking(state, step, receipt);
  CoverUnseen(step, receipt, start);
  if (!Identify(*state.outline, step.id).report()) state.data_event = state.event;
  if (receipt.commits > step.receipt.commits) step.failure.reset();
  if (step.status != StepStatus::Completed && !step.failure) Queue(step);
  state.highest_load = std::max(state.highest_load, receipt.load);
  SetReceipt(step, std::move(receipt));
}

absl::Status On(State& state, const schemas::ReceiptSettled& event) {
  StepState& step = state.FindOrAdd(Text(event.step()));
  Receipt receipt = Unpack(event.receipt());
  state.unsettled = false;
  switch (event.verdict()) {
    case Verdict::Committed:
      if (state.load && step.load != state.load->number && receipt.token == state.load_token) {
        // It was sent in a chain, or a power cut took its start.
        JoinLoad(step, state.load->number);
        step.attempts = 1;
        step.started = step.ended = state.load->ended != 0 ? state.load->ended : state.time;
      }
      TakeMove(state, step, std::move(receipt));
      return absl::OkStatus();
    case Verdict::NotCommitted:
      SetReceipt(step, std::move(receipt));
      return absl::OkStatus();
    case Verdict::Adopted:
      Adopt(state, step, std::move(receipt), event.start());
      MarkDurable(step);
      return absl::OkStatus();
    case Verdict::Rewound:
      NoteOvertaking(state, step, receipt);
      CoverUnseen(step, receipt, event.start());
      [[fallthrough]];
    case Verdict::Lost:
    case Verdict::Dropped:
      if (step.status == StepStatus::Completed) Queue(step);
      step.completed_event = 0;
      SetReceipt(step, std::move(receipt));
      if (event.verdict() != Verdict::Lost) MarkDurable(step);
      return absl::OkStatus();
  }
  return Misfit(state, "has an unknown verdict");
}

absl::Status On(State& state, const schemas::AmendmentStarted& event) {
  if (state.amendment) return Misfit(state, "starts an amendment inside another");
  state.amendment = Unpack(event);
  for (const Amendment::Change& change : state.amendment->changes) {
    StepState& step = state.FindOrAdd(change.step);
    step.highest_counter = std::max(step.highest_counter, change.receipt.counter);
  }
  return absl::OkStatus();
}

void ApplyChange(State& state, const Amendment& amendment, const Amendment::Change& change) {
  StepState& step = state.FindOrAdd(change.step);
  const auto cover = [&](Cover how) {
    schemas::CoverageT span = SpanOf(change.receipt.window, how, change.receipt.load);
    span.user = amendment.user;
    span.host = amendment.host;
    span.reason = amendment.reason;
    AddCoverage(step, std::move(span), 0);
  };
  if (amendment.action == Action::Complete) {
    if (!state.load || !LeavesOut(*state.load, step.id))
      NoteOvertaking(state, step, change.receipt);
    if (amendment.load != 0) JoinLoad(step, amendment.load);
    cover(Cover::ByHand);
    MarkCompleted(state, step);
  } else if (amendment.action == Action::Discard) {
    if (amendment.load == 0) {
      Queue(step);
      step.failure.reset();
    } else {
      JoinLoad(step, amendment.load);
      if (step.status != StepStatus::Failed) step.status = StepStatus::Stopped;
    }
    if (change.receipt.watermark != step.receipt.watermark) cover(Cover::Skipped);
  } else if (amendment.action == Action::Reset) {
    Queue(step);
    step.failure.reset();
    state.data_event = state.event;
  } else if (!change.was.empty()) {
    const std::int64_t highest_counter = step.highest_counter;
    step = state.Of(change.was);
    step.id = change.step;
    step.highest_counter = highest_counter;
    step.receipt.counter = 0;
    // What was adopted while no step had that id went back only to its last window.
    const auto planned = std::ranges::find(state.outline->steps, change.step, &Planned::id);
    if (planned != state.outline->steps.end() && step.receipt.watermark > planned->start) {
      if (step.coverage.empty()) {
        const Window all{planned->start, *step.receipt.watermark};
        step.coverage.push_back(SpanOf(all, Cover::Adopted, step.receipt.load));
      } else if (step.coverage.front().cover == Cover::Adopted) {
        step.coverage.front().begin = std::min(step.coverage.front().begin, planned->start);
      }
    }
  }
  SetReceipt(step, Receipt(change.receipt));
  MarkDurable(step);
}

absl::Status On(State& state, const schemas::AmendmentEnded& event) {
  if (!state.amendment) return Misfit(state, "ends an amendment that was not started");
  const Amendment amendment = *std::exchange(state.amendment, std::nullopt);
  if (!event.applied()) return absl::OkStatus();
  for (const Amendment::Change& change : amendment.changes) ApplyChange(state, amendment, change);
  if (amendment.action == Action::Requeue) {
    for (const std::string& id : amendment.steps) {
      StepState& step = state.FindOrAdd(id);
      Queue(step);
      step.failure.reset();
    }
  }
  if (state.unfinished() == nullptr) return absl::OkStatus();
  if (amendment.action == Action::Requeue || amendment.action == Action::Complete) {
    state.load->released = true;
  } else if (amendment.action == Action::Discard || amendment.action == Action::Reset) {
    EndLoad(state, LoadStatus::Discarded, true,
            fmt::format("{} by {}", amendment.action == Action::Reset ? "reset" : "discarded",
                        amendment.user));
  }
  return absl::OkStatus();
}

absl::Status On(State& state, const schemas::EffectsFound& event) {
  if (event.other_plans_loaded()) state.data_event = state.event;
  if (event.steps() == nullptr) return absl::OkStatus();
  for (const auto* step : *event.steps()) {
    state.effects.insert_or_assign(std::string(Text(step->step())), Unpack(*step));
  }
  return absl::OkStatus();
}

// For the events inside an attempt.
template <typename Body>
absl::Status OnRunning(State& state, const Body& event) {
  StepState& step = state.FindOrAdd(Text(event.step()));
  if (step.status != StepStatus::Running) return Misfit(state, "belongs to no running attempt");
  return On(state, step, event);
}

absl::Status OnBody(State& state, const schemas::Event& event) {
  using schemas::Body;
  switch (event.body_type()) {
    case Body::AttemptStarted:
      return On(state, *event.body_as_AttemptStarted());
    case Body::SequenceRan:
      return OnRunning(state, *event.body_as_SequenceRan());
    case Body::WorkBegan:
      return OnRunning(state, *event.body_as_WorkBegan());
    case Body::WorkEnded:
      return OnRunning(state, *event.body_as_WorkEnded());
    case Body::AttemptEnded:
      return OnRunning(state, *event.body_as_AttemptEnded());
    case Body::Followed:
      state.followed = {};
      event.body_as_Followed()->UnPackTo(&state.followed);
      return absl::OkStatus();
    case Body::HeldBack:
      return absl::OkStatus();  // it is for the audit alone
    default:
      break;
  }
  ++state.revision;
  switch (event.body_type()) {
    case Body::RunStarted:
      return On(state, *event.body_as_RunStarted());
    case Body::RunEnded:
      return On(state, *event.body_as_RunEnded());
    case Body::WarehouseBound:
      return On(state, *event.body_as_WarehouseBound());
    case Body::PlanRecorded:
      return On(state, *event.body_as_PlanRecorded());
    case Body::LoadOpened:
      return On(state, *event.body_as_LoadOpened());
    case Body::LoadResumed:
      return On(state, *event.body_as_LoadResumed());
    case Body::LoadEnded:
      return On(state, *event.body_as_LoadEnded());
    case Body::ReceiptSettled:
      return On(state, *event.body_as_ReceiptSettled());
    case Body::AmendmentStarted:
      return On(state, *event.body_as_AmendmentStarted());
    case Body::EffectsFound:
      return On(state, *event.body_as_EffectsFound());
    case Body::AmendmentEnded:
      return On(state, *event.body_as_AmendmentEnded());
    default:
      return Misfit(state, "is of an unknown kind");
  }
}

}  // namespace

absl::Status Apply(State& state, const schemas::Event& event) {
  // Before the time moves on: what died, died at its last event.
  if (event.body_type() == schemas::Body::RunStarted) Abandon(state);
  ++state.event;
  if (event.number() != state.event) return Misfit(state, "is missing");
  if (event.body() == nullptr) return Misfit(state, "is empty");
  state.time = event.time();
  if (state.unfinished() != nullptr) state.load->last_event = state.event;
  return OnBody(state, event);
}

void Abandon(State& state) {
  state.command.clear();
  if (state.unfinished() == nullptr || state.load->state != LoadStatus::Running) return;
  ++state.revision;
  for (StepState& step : state.steps) {
    if (step.status != StepStatus::Running) continue;
    step.status = step.failure ? StepStatus::Failed : StepStatus::Interrupted;
    step.ended = state.time;
    step.cut_short = true;
  }
  EndLoad(state, LoadStatus::Interrupted, false, "");
}

}  // namespace windlass::replay
