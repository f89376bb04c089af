#include "engine/run/attempt.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/secrets.h"
#include "engine/effects/model_inputs.h"
#include "engine/invocation.h"
#include "engine/messages.h"
#include "engine/run/sequence_rows.h"
#include "engine/staged_rows.h"
#include "replay/attempt.h"
#include "replay/move.h"
#include "replay/read_ahead.h"
#include "replay/settle.h"
#include "replay/view.h"
#include "replay/window.h"

namespace windlass::engine {

using schemas::Move;
using schemas::StepStatus;

absl::StatusOr<Loaders> MakeLoaders(const Context& context) {
  Loaders made;
  std::vector<std::string> mistakes;
  for (const plan::Step& step : context.plan.steps) {
    made.emplace_back();
    if (!step.enabled) continue;
    if (auto loader = context.world.MakeLoader(context.plan, step); loader.ok()) {
      made.back() = *std::move(loader);
    } else if (constexpr size_t kMost = 50; mistakes.size() < kMost) {
      mistakes.push_back(MessageOf(loader.status()));
    }
  }
  if (!mistakes.empty()) return BadInput(absl::StrJoin(mistakes, "\nerror: "));
  return made;
}

Bindings BindingsOf(const plan::Plan& plan, const plan::Step& step, Window window,
                    plan::Mode mode) {
  Bindings bindings = plan.VarsOf(step);
  bindings["window_begin"] = Instant{window.begin - step.lookback};
  bindings["window_end"] = Instant{window.end};
  bindings["first_window"] = window.begin == step.start;
  bindings["project"] = step.project < 0 ? Scalar() : Scalar(plan.projects[step.project].name);
  bindings["mode"] = std::string(replay::Name(static_cast<schemas::Mode>(mode)));
  return bindings;
}

Attempt::Attempt(const Context& context, Recorder& recorder, EffectsKeeper& effects,
                 const replay::Graph& graph, const replay::Node& node,
                 const loaders::Loader* loader, JobConnections& job, std::mutex* turn,
                 const std::optional<replay::Restage>& restage)
    : loaders::Attempt(context.plan, context.plan.steps[node.planned], *job.warehouse),
      context_(context),
      recorder_(recorder),
      effects_(effects),
      index_(node.planned),
      loader_(loader),
      job_(job),
      turn_(turn),
      id_(node.id) {
  const replay::State& state = recorder.state();
  const replay::Load& current = *state.load;
  const replay::StepState& own = state.Of(id_);
  const bool again = own.load == current.number;
  number_ = again ? own.attempts + 1 : 1;
  retries_ = again ? own.retries : 0;
  // Each run is a retry of a step that has failed before, and the others do not wait for more.
  if (plan.isolate && own.failing_since != 0 && current.kind != replay::LoadKind::Restate)
    retries_ += step.retry->retries;

  const Window span = restage ? restage->window : graph.WindowOf(state, node);
  before_ = own.receipt;
  uses_load_token_ = replay::UsesLoadToken(state, own, step);
  pending_ = (restage ? replay::BegunAgain : replay::Begun)(
      own, current, span, uses_load_token_ ? state.load_token : context.world.Random());
  after_ = replay::Finished(pending_, graph.PlannedOf(node));

  window = step.has_watermark() ? span : Window{current.window_begin, current.window_end};
  load = current.number;
  restating = restage || current.kind == replay::LoadKind::Restate;
  mode = static_cast<plan::Mode>(current.mode);
  part = node.part;
  position = before_.position;
  last_note = before_.note;
  after_interruption = own.cut_short;
  bindings = BindingsOf(plan, step, window, mode);
  window.begin -= step.lookback;
  other_writers = step.phase == plan::Phase::kModel && HasOtherWriters(plan, state, step);
  end_of_window = [this, outline = state.outline](Time begin, Time limit) {
    const replay::Planned* planned = &outline->steps[index_];
    return replay::PacedEnd(plan, {&planned, planned->align != 0 ? 1U : 0U}, begin, kNever, limit);
  };
  if (graph.PlannedOf(node).every_run) read_up_to = replay::ReadUpTo(state, index_);
  if (!step.atomic()) ++after_.counter;
  if (!step.atomic() || step.traits().runs_program) {
    // `commits` tells a restate or a reload after `reset` from the first load of this window.
    constexpr size_t kKeyLength = 32;
    key = HexSha256(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", state.binding.warehouse, plan.name, id_,
                                span.begin, span.end, before_.commits))
              .substr(0, kKeyLength);
  }
  moves_.push_back(MoveOf(id_, before_, step.atomic() ? after_ : pending_));
}

void Attempt::Stage(std::vector<database::ReceiptMove> moves, std::vector<std::string> tables) {
  std::ranges::move(moves, std::back_inserter(moves_));
  staging_tables_ = std::move(tables);
}

void Attempt::Doom(absl::Status error) {
  doom_ = std::move(error);
  retries_ = step.retry->retries;
}

absl::Status Attempt::Start() {
  schemas::AttemptStartedT event;
  event.step = id_;
  event.load = load;
  event.attempt = number_;
  event.window_begin = after_.window.begin;
  event.window_end = after_.window.end;
  event.receipt = replay::Pack(step.atomic() ? after_ : pending_);
  return recorder_.Record(event);
}

void Attempt::Run() {
  // Before anything can commit, the journal's disk holds this start or the load's token.
  if (!(uses_load_token_ ? recorder_.SyncIfDue() : recorder_.Sync()).ok()) return;
  const Outcome outcome = !doom_.ok()     ? Outcome{Move::RolledBack, doom_}
                          : step.atomic() ? RunAtomic()
                                          : RunOutside();
  preparation.reset();
  if (outcome.error.ok() && on_durable) TellDurable();
  on_durable = nullptr;  // and with it what the loader has kept for it
  unsettled_ = !warehouse.alive() || outcome.move == Move::Unknown || outcome.move == Move::Lost;
  if (outcome.error.ok()) effects_.Committed(index_, changed_rows_);
  End(outcome).IgnoreError();  // the recorder keeps it, and the run stops on it
}

void Attempt::TellDurable() {
  absl::Status status;
  if (step.atomic() && plan.warehouse.async_commit) {
    const auto turn = TakeTurn();
    warehouse.SetWatch(Watch::Patient(context_.world.stop));
    status = FlushWarehouse(recorder_, warehouse);
  }
  if (status.ok()) status = on_durable();
  if (status.ok()) return;
  log::Warning("`{}` has committed, but could not tell its source so: {}", id_, MessageOf(status));
}

std::unique_lock<std::mutex> Attempt::TakeTurn() {
  return turn_ == nullptr ? std::unique_lock<std::mutex>() : std::unique_lock(*turn_);
}

void Attempt::StartClock() {
  began_ = sequence_began_ = progress_logged_ = SteadyTime();
  watch = {.stop = &context_.world.stop,
           .deadline = step.timeout ? began_ + *step.timeout : kNever};
  warehouse.SetWatch(watch);
}

Attempt::Outcome Attempt::Undone(absl::Status error) {
  warehouse.Rollback();
  const Move move = replay::MoveAfterError(warehouse.alive(), absl::IsAborted(error));
  return {move, std::move(error)};
}

Attempt::Outcome Attempt::RunAtomic() {
  const auto turn = TakeTurn();
  StartClock();
  const absl::Status status = [&]() -> absl::Status {
    WL_TRY(watch.Check());
    if (loader_->Plain() && !effects_.NeedsRun(index_) && expected_.empty()) return RunPlain();
    if (absl::Status prepared = loader_->Prepare(*this); !prepared.ok()) {
      refusal_code_ = ExitCode(prepared);
      return absl::IsAborted(prepared) ? Failed(MessageOf(prepared)) : std::move(prepared);
    }
    WL_TRY(warehouse.receipts().Begin(moves_, durability()));
    if (absl::Status ran = effects_.Run(index_, before_.commits == 0, *loader_, *this); !ran.ok()) {
      // Only the receipt's own move may say that the receipt was lost.
      return absl::IsAborted(ran) ? Failed(MessageOf(ran)) : std::move(ran);
    }
    WL_TRY(CheckStagingRecords());
    if (parts != 0 || !note.empty() || position != before_.position) {
      WL_TRY(
          warehouse.receipts().Annotate(id_, {.parts = parts, .note = note, .position = position}));
    }
    return warehouse.Commit();
  }();
  staged_ = status.ok();
  return status.ok() ? Outcome() : Undone(status);
}

database::WholeTransaction Attempt::Whole() {
  if (statements_.empty()) {
    plain_ = loader_->Sequences();
    statements_.reserve(plain_.size() + 1);
    for (const loaders::Sequence& sequence : plain_) statements_.emplace_back(sequence.sql);
    note_begun_ = effects_.NoteBegunSql(index_, *this, bindings);
    if (!note_begun_.empty()) statements_.emplace_back(note_begun_);
  }
  return {moves_, statements_, &bindings};
}

absl::Status Attempt::RunPlain() {
  absl::Status status = warehouse.receipts().Transact(
      moves_, durability(), Whole().statements, bindings, [&](std::int64_t rows) {
        if (sequences_ == std::ssize(plain_)) return absl::OkStatus();
        const loaders::Sequence& sequence = plain_[sequences_];
        return Ran({.sql = sequence.sql,
                    .place = fmt::format("{}:{}", sequence.file, sequence.line),
                    .rows = rows});
      });
  size_t failed = 0;
  if (status.ok() || !absl::SimpleAtoi(DetailOf(status, Detail::kSequence), &failed)) return status;
  WL_CHECK(failed >= 1 && failed <= statements_.size());
  return failed > plain_.size() ? status : loaders::At(std::move(status), plain_[failed - 1]);
}

// A record commits with its rows. So if the step has seen another window's rows, this sees that.
absl::Status Attempt::CheckStagingRecords() {
  for (const auto& [id, wanted] : expected_) {
    WL_ASSIGN(const std::int64_t token, warehouse.receipts().TokenOf(id));
    if (token == wanted) continue;
    return absl::AbortedError(
        fmt::format("another host has filled the staging table `{}` again", staging_table));
  }
  return absl::OkStatus();
}

Attempt::Outcome Attempt::RunOutside() {
  StartClock();
  if (absl::Status fenced = warehouse.receipts().Fence(id_); !fenced.ok()) {
    // Whoever holds the fence has the step in hand; settling waits for them or names them.
    return Undone(ExitCode(fenced) == 4 ? absl::AbortedError(fenced.message()) : std::move(fenced));
  }
  Outcome outcome = Work();
  if (warehouse.alive()) {
    warehouse.SetWatch(Watch::Patient(context_.world.stop));
    // A connection that cannot release the fence is replaced, which does.
    if (!warehouse.receipts().Unfence(id_).ok())
      log::Debug("`{}` could not release its fence", id_);
  }
  return outcome;
}

Attempt::Outcome Attempt::Work() {
  const auto commit = [this](const std::vector<database::ReceiptMove>& moves) {
    const auto turn = TakeTurn();
    return CommitMoves(warehouse, moves);
  };
  if (absl::Status begun = commit(moves_); !begun.ok()) return Undone(std::move(begun));
  staged_ = true;
  schemas::WorkBeganT began;
  began.step = id_;
  absl::Status status = recorder_.Record(began);
  if (status.ok()) status = recorder_.Sync();
  if (status.ok()) {
    const bool writes = step.traits().evidence == plan::Evidence::kSql;
    const auto turn = writes ? TakeTurn() : std::unique_lock<std::mutex>();
    StartClock();
    status = watch.Check();
    if (status.ok()) status = effects_.Run(index_, before_.commits == 0, *loader_, *this);
    if (absl::Status same = status.ok() ? CheckStagingRecords() : absl::OkStatus(); !same.ok()) {
      status = loaders::InDoubt(Failed(MessageOf(same)));
    }
  }
  if (loaders::IsInDoubt(status)) return {Move::RolledBack, std::move(status), true};

  Receipt closing = status.ok() ? after_ : replay::AfterPlainFailure(before_, after_);
  if (status.ok()) closing.position = position;
  schemas::WorkEndedT ended;
  ended.step = id_;
  ended.receipt = replay::Pack(closing);
  ended.failure = FailureOf(status);
  absl::Status closed = recorder_.Record(ended);
  if (closed.ok()) closed = recorder_.Sync();
  warehouse.SetWatch(Watch::Patient(context_.world.stop));
  if (closed.ok()) closed = commit({MoveOf(id_, pending_, closing)});
  if (closed.ok()) return {Move::Committed, std::move(status)};
  return {Move::Unknown, status.ok() ? std::move(closed) : std::move(status)};
}

std::unique_ptr<schemas::FailureT> Attempt::FailureOf(const absl::Status& error) const {
  if (error.ok()) return nullptr;
  auto failure = std::make_unique<schemas::FailureT>();
  failure->code = DetailOf(error, Detail::kCode);
  failure->exit_code = refusal_code_;
  failure->cause = Shorten(Redact(MessageOf(error)), kStoredTextLimit);
  failure->sql = Shorten(Redact(DetailOf(error, Detail::kSql)), kStoredTextLimit);
  failure->place = DetailOf(error, Detail::kPlace);
  if (failure->place.empty()) failure->place = fmt::format("{}:{}", plan.file, step.line);
  failure->next = Shorten(Redact(DetailOf(error, Detail::kNext)), kStoredTextLimit);
  if (!failure->sql.empty()) failure->sequence = sequences_ + 1;
  return failure;
}

absl::Status Attempt::End(const Outcome& outcome) {
  replay::AttemptOutcome plain{.move = outcome.move,
                               .cancelled = absl::IsCancelled(outcome.error),
                               .cut_short = outcome.cut_short};
  if (const auto failure = FailureOf(outcome.error)) plain.failure = *failure;
  schemas::AttemptEndedT event = replay::EndAttempt(step, retries_, plain, context_.world.Now());
  event.step = id_;
  if (event.state == StepStatus::Completed) {
    event.parts = parts;
    event.note = note;
    event.unchanged_parts = replay::AsRanges(unchanged_parts);
    event.warning = Shorten(Redact(absl::StrJoin(warnings, "\n")), kStoredTextLimit);
    if (!warnings.empty()) log::Warning("`{}` has committed, although {}", id_, event.warning);
    event.sets_position = position != before_.position;
    if (event.sets_position) event.position = position;
    effort_ = Effort{rows_, SteadyTime() - began_};
    const log::Level level = hushed_ ? log::Level::kDebug : log::Level::kInfo;
    if (log::Enabled(level)) {
      const std::string rows = rows_.Text();
      log::Write(level, fmt::format("{}: {} in {}", id_, rows.empty() ? "done" : rows,
                                    FormatDuration(effort_->time)));
    }
  } else if (event.state == StepStatus::Queued && event.retry_at == 0) {
    log::Warning("someone else has moved the receipt of `{}`; settling again", id_);
  } else if (event.state == StepStatus::Queued) {
    log::Warning("`{}` failed in attempt {}: {}; retry {} of {} in {}", id_, number_,
                 event.failure->cause, retries_ + 1, step.retry->retries,
                 FormatDuration(step.retry->interval));
  } else if (event.state == StepStatus::Failed) {
    log::Info("{}: failed", id_);
    if (!staging_tables_.empty() && warehouse.alive()) {
      warehouse.SetWatch({&context_.world.stop});
      // Without a digest, `complete` asks for the operator's word.
      const absl::StatusOr<std::string> digest = DigestOfRows(warehouse, staging_tables_);
      if (digest.ok()) event.failure->staged = digest->empty() ? "no rows" : *digest;
    }
  }
  return recorder_.Record(event);
}

absl::StatusOr<database::Connection*> Attempt::Source(const std::string& name) {
  return job_.Source(context_, name, watch);
}

absl::Status Attempt::Ran(const loaders::SequenceReport& report) {
  const Time now = SteadyTime();
  schemas::SequenceRanT event;
  event.step = id_;
  event.sequence = ++sequences_;
  SetRowCounts(event, report, warehouse.dialect());
  event.duration = now - std::exchange(sequence_began_, now);
  event.sql = Shorten(Redact(report.sql), kStoredTextLimit);
  event.place = report.place;
  event.note = Shorten(Redact(report.note), kStoredTextLimit);
  rows_ += replay::RowCounts::Of(event);
  changed_rows_ += report.rows;
  log::Debug("{}: sequence {}, {} rows: {}", id_, sequences_, report.rows, event.sql);
  return recorder_.Record(event);
}

void Attempt::Progress(std::int64_t rows) {
  const Time now = SteadyTime();
  const bool terminal = log::ShowsProgress();
  if (now - progress_logged_ < (terminal ? 100 * kMillisecond : 10 * kSecond)) return;
  progress_logged_ = now;
  const double rate = static_cast<double>(rows) * kSecond /
                      static_cast<double>(std::max<Duration>(now - sequence_began_, 1));
  std::string text = fmt::format("{}: {}{} rows so far, {:.0f} a second", id_,
                                 progress_of.empty() ? "" : progress_of + ", ", rows, rate);
  if (progress_total > rows && rate > 0) {
    const double left = static_cast<double>(progress_total - rows) / rate * kSecond;
    text += fmt::format(", about {} left", FormatDuration(static_cast<Duration>(left)));
  }
  terminal ? log::Progress(text) : log::Write(log::Level::kInfo, text);
}

}  // namespace windlass::engine
