#include "engine/run/runner.h"

#include <algorithm>
#include <map>

#include "base/hint.h"
#include "base/words.h"
#include "engine/messages.h"
#include "engine/operator/reset.h"
#include "engine/run/advice.h"
#include "engine/run/follows.h"
#include "engine/run/run.h"
#include "engine/run/target.h"
#include "replay/appender.h"
#include "replay/chain.h"
#include "replay/view.h"
#include "sql/dialect.h"

namespace windlass::engine {
namespace {

namespace decision = replay::decision;
using replay::LoadStatus;

std::optional<absl::Status> IfError(absl::Status status) {
  return status.ok() ? std::nullopt : std::optional(std::move(status));
}

}  // namespace

Runner::Runner(Invocation& invocation, const Loaders& loaders)
    : invocation_(invocation),
      context_(invocation.context()),
      recorder_(invocation.recorder()),
      loaders_(&loaders),
      reconnect_(context_.plan.retry),
      slots_(context_.plan.jobs),
      workers_(context_.world.MakeWorkers(context_.plan.jobs)) {
  invocation.jobs().resize(slots_.size());
}

absl::Status Runner::Pursue(replay::Goal goal, Time run_start, std::optional<Time> until) {
  goal_ = std::move(goal);
  goal_.began = invocation_.state().event;
  run_start_ = run_start;
  until_ = until;
  Ending ending;
  while (!ending) {
    const int busy = Reap();
    replay::Decision next = decision::Wait{};
    {
      const auto hold = recorder_.Hold();
      if (!recorder_.failure().ok()) {
        ending = recorder_.failure();
        break;
      }
      const replay::Moment moment{context_.world.Now(), context_.world.stop, settled_,
                                  &invocation_.staging()};
      next = replay::Next(context_.plan, invocation_.state(), goal_, moment, agenda_);
      // An attempt has journaled its outcome, and has yet to give its connections back.
      if (busy > agenda_.running()) next = decision::Wait{};
    }
    if (busy == 0 && settled_) {
      const absl::StatusOr<bool> again = guard_.Before(next, goal_, agenda_);
      if (!again.ok()) ending = Halt(again.status());
      if (again.value_or(true)) continue;
    }
    ending = std::visit([this](auto& chosen) { return Do(std::move(chosen)); }, next);
  }
  // Without a journal nothing may go on, so what still runs is cancelled.
  if (Reap() > 0) {
    const bool stopped = context_.world.stop.exchange(true);
    while (Reap() > 0) workers_->Wait(kSecond);
    context_.world.stop = stopped;
  }
  log::Progress("");
  return absl::IsCancelled(*ending) ? StoppedBySignal(invocation_.state()) : *ending;
}

Runner::Ending Runner::Halt(const absl::Status& cause) {
  if (IsJournalFailure(cause)) return cause;
  if (ExitCode(cause) != 1 || absl::IsCancelled(cause)) return GiveUp(cause);
  if (++setbacks_ > context_.plan.retry.retries) {
    return GiveUp(Unreachable(context_.plan.warehouse, cause));
  }
  log::Warning("the warehouse: {}; settling again", MessageOf(cause));
  settled_ = false;
  return std::nullopt;
}

int Runner::Reap() {
  int busy = 0;
  for (Slot& slot : slots_) {
    if (slot.attempt == nullptr) continue;
    if (!slot.ended) {
      ++busy;
      continue;
    }
    NoteEnded(*slot.attempt);
    slot.attempt.reset();
  }
  return busy;
}

void Runner::NoteEnded(const Attempt& attempt) {
  if (attempt.unsettled()) {
    const plan::Retry& own = *attempt.step.retry;
    if (settled_ || own.retries > reconnect_.retries) reconnect_ = own;
    settled_ = false;
  }
  const std::optional<Effort>& effort = attempt.effort();
  if (effort) progress_.AddStep(attempt.id(), *effort);
  // Slow steps gain nothing by a chain, which would keep another host from settling for long.
  constexpr Duration kQuick = 250 * kMillisecond;
  if (slots_.size() == 1) {
    const replay::StepState& step = invocation_.state().Of(attempt.id());
    streak_ = effort && step.ended - step.started < kQuick ? streak_ + 1 : 0;
  }
  invocation_.NoteStaged(attempt.staged());
}

Runner::Ending Runner::Do(const decision::Settle& /*decision*/) {
  const absl::Status status = invocation_.Settle(std::exchange(reconnect_, context_.plan.retry));
  if (!status.ok()) return GiveUp(status);
  settled_ = true;
  return std::nullopt;
}

absl::Status Runner::GiveUp(const absl::Status& cause) {
  const replay::Load* load = invocation_.state().unfinished();
  if (load == nullptr || load->state != LoadStatus::Running) return cause;
  schemas::LoadEndedT event;
  event.load = load->number;
  event.state = absl::IsCancelled(cause) ? LoadStatus::Interrupted : LoadStatus::Failed;
  event.note = FirstLine(MessageOf(cause));
  WL_TRY(recorder_.Record(event));
  const absl::Status steps = FailedLoad(context_.plan, invocation_.state());
  if (steps.ok() || absl::IsCancelled(cause)) return ExitCode(steps) == 3 ? steps : cause;
  return Reworded(ExitCode(cause) == 1 ? steps : cause,
                  fmt::format("{}\nerror: {}", MessageOf(steps), MessageOf(cause)));
}

Runner::Ending Runner::Do(const decision::Reset& /*decision*/) {
  const replay::State& state = invocation_.state();
  std::map<std::string, std::int64_t> unselected;
  for (int step = 0; step < std::ssize(context_.plan.steps); ++step) {
    const plan::Step& planned = context_.plan.steps[step];
    if (goal_.Selects(step) || !planned.has_watermark()) continue;
    const Receipt& receipt = state.Of(planned.id).receipt;
    if (receipt.watermark) unselected[planned.id] = receipt.reset_counter;
  }
  if (absl::Status done = CarryOutReset(invocation_); !done.ok()) return done;
  std::vector<std::string> emptied;
  for (const auto& [id, before] : unselected) {
    if (state.Of(id).receipt.reset_counter != before) emptied.push_back(id);
  }
  if (!emptied.empty()) {
    log::Warning(
        "the `reset` that was waiting also takes {}, which `--select` leaves out; `{}` loads the "
        "rows again",
        Names(emptied), Hint({"run"}));
  }
  return std::nullopt;
}

Runner::Ending Runner::Do(const decision::FindTarget& /*decision*/) {
  if (goal_.target) {
    // A mirror's loader does its work only once.
    absl::StatusOr<Loaders> renewed = MakeLoaders(context_);
    if (!renewed.ok()) return renewed.status();
    renewed_loaders_ = *std::move(renewed);
    loaders_ = &renewed_loaders_;
    run_start_ = context_.world.Now();
  }
  auto target = FindTarget(invocation_, goal_, run_start_, until_);
  if (target.ok()) {
    replay::NoteTarget(context_.plan, target->time, context_.world.Now(), !until_, goal_);
    target_is_new_ = true;
    sources_down_ = std::move(target->sources_down);
    held_too_long_ = target->held_too_long;
  } else if (!invocation_.warehouse().alive() && ++setbacks_ <= context_.plan.retry.retries) {
    settled_ = false;
  } else {
    return target.status();
  }
  return std::nullopt;
}

template <typename Event>
absl::Status Runner::RecordWithNewToken(Event& event) {
  event.token = context_.world.Random();
  WL_TRY(recorder_.Record(event));
  return recorder_.Sync();
}

Runner::Ending Runner::Do(schemas::LoadResumedT event) {
  const replay::State& state = invocation_.state();
  const std::vector<replay::StepView> views = replay::Describe(state);
  const auto first = std::ranges::find_if(views, [](const replay::StepView& view) {
    return view.status != replay::StepStatus::Completed &&
           view.status != replay::StepStatus::Disabled;
  });
  log::Info("Recovering load {} {} {}", event.load,
            FormatWindow({state.load->window_begin, state.load->window_end}),
            first == views.end() ? "with no step left" : "from step " + first->id);
  goal_.recovered = true;
  progress_.BeginLoad({state.load->window_begin, state.load->window_end}, goal_.target);
  WarnOfMissingInputs(context_.plan, state, warned_of_inputs_);
  resumed_at_ = context_.world.Now();
  return IfError(RecordWithNewToken(event));
}

Runner::Ending Runner::Do(schemas::LoadOpenedT event) {
  if (!std::exchange(target_is_new_, false) && goal_.target &&
      HasFollowedFallenBack(invocation_, *goal_.target)) {
    return Do(decision::FindTarget{});
  }
  if (event.kind == replay::LoadKind::Restate) {
    event.user = context_.actor.user;
    event.host = context_.actor.host;
    event.reason = context_.actor.reason;
  }
  event.unchecked = !sources_down_.empty();
  if (absl::Status recorded = RecordWithNewToken(event); !recorded.ok()) return recorded;
  replay::NoteOpened(invocation_.state(), goal_);
  progress_.BeginLoad({event.window_begin, event.window_end}, goal_.target);
  log::Info("Load {} ({}) {}", event.load, replay::Name(event.kind),
            FormatWindow({event.window_begin, event.window_end}));
  if (!warned_behind_) warned_behind_ = WarnOfLoadingBehind(invocation_.state());
  WarnOfMissingInputs(context_.plan, invocation_.state(), warned_of_inputs_);
  return std::nullopt;
}

Runner::Ending Runner::Do(const decision::Start& decision) {
  const size_t number = agenda_.done() + 1;
  if (const std::vector<int> chain = ChainFrom(decision); chain.size() > 1) {
    return IfError(RunChain(chain, number));
  }
  const auto free = std::ranges::find_if(slots_, [](const Slot& slot) { return !slot.attempt; });
  WL_CHECK(free != slots_.end());
  Slot& slot = *free;
  std::unique_ptr<Attempt> attempt =
      MakeAttempt(decision, invocation_.jobs()[free - slots_.begin()]);
  if (decision.restage) LogRestaging(context_.plan, *decision.restage, readers_logged_);
  if (absl::Status started = Announce(*attempt, number); !started.ok()) return started;
  slot.attempt = std::move(attempt);
  slot.ended = false;
  workers_->Start([&slot] {
    slot.attempt->Run();
    slot.ended = true;
  });
  return std::nullopt;
}

std::unique_ptr<Attempt> Runner::MakeAttempt(const decision::Start& decision, JobConnections& job) {
  const replay::Node& node = agenda_.graph().nodes()[decision.node];
  const bool one_writer = job.warehouse->dialect().abilities().one_writer;
  const auto hold = recorder_.Hold();
  auto attempt = std::make_unique<Attempt>(context_, recorder_, invocation_.effects(),
                                           agenda_.graph(), node, (*loaders_)[node.planned].get(),
                                           job, one_writer ? &turn_ : nullptr, decision.restage);
  if (attempt->step.has_watermark()) {
    const replay::Staged staged(agenda_.staging(), invocation_.state(), invocation_.staging());
    attempt->Stage(invocation_.StagingMoves(staged.RecordsAfter(decision.node, attempt->receipt())),
                   staged.TablesToRefill(decision.node));
    attempt->Expect(staged.RecordsRead(decision.node));
    const replay::Appender appender =
        replay::AppenderOf(agenda_.staging(), invocation_.state(), decision.node);
    if (appender.step >= 0) attempt->appender = context_.plan.steps[appender.step].id;
    attempt->surely_appends = appender.surely;
    for (const replay::Stage& source : agenda_.staging().RoleOf(decision.node).sources) {
      if (!source.guessed) attempt->staging_table = agenda_.staging().tables()[source.table].name;
    }
  }
  if (const auto down = sources_down_.find(attempt->step.traits().source);
      down != sources_down_.end()) {
    attempt->Doom(down->second);
  }
  // A terminal has the progress line instead.
  if (log::ShowsProgress() || progress_.long_catch_up()) attempt->Hush();
  return attempt;
}

absl::Status Runner::Announce(Attempt& attempt, size_t number) const {
  WL_TRY(attempt.Start());
  if (log::ShowsProgress()) {
    log::Progress(fmt::format("load {} [{}/{}] {}", attempt.load, number,
                              agenda_.graph().nodes().size(), attempt.id()));
  }
  return absl::OkStatus();
}

// A chain that breaks costs a new agenda, so chains grow only while steps keep succeeding.
std::vector<int> Runner::ChainFrom(const decision::Start& decision) {
  constexpr int kShortest = 4;
  constexpr int kLongest = 128;
  if (slots_.size() > 1 || decision.restage || streak_ < context_.world.chain_after ||
      !invocation_.warehouse().receipts().sends_chains()) {
    return {};
  }
  const EffectsKeeper& effects = invocation_.effects();
  return replay::ChainFrom(context_.plan, invocation_.state(), invocation_.staging(), agenda_,
                           decision.node, std::clamp(streak_, kShortest, kLongest), [&](int step) {
                             return (*loaders_)[step]->Plain() && !effects.NeedsRun(step) &&
                                    effects.KeepsCatalog(step);
                           });
}

absl::Status Runner::RunChain(const std::vector<int>& nodes, size_t first_number) {
  database::Connection& warehouse = invocation_.warehouse();
  std::vector<std::unique_ptr<Attempt>> attempts;
  std::vector<database::WholeTransaction> chain;
  attempts.reserve(nodes.size());
  chain.reserve(nodes.size());
  for (const int node : nodes) {
    attempts.push_back(MakeAttempt({node}, invocation_.jobs().front()));
    chain.push_back(attempts.back()->Whole());
  }
  warehouse.SetWatch({&context_.world.stop});
  absl::Status status;
  for (size_t next = 0, sent = 0; next < attempts.size(); ++next) {
    // What has been sent needs an attempt, to say that its fate is not known.
    if (next >= sent && next > 0 && context_.world.stop) break;
    Attempt& attempt = *attempts[next];
    status = Announce(attempt, first_number + next);
    if (status.ok()) {
      if (next >= sent) {
        sent = next +
               warehouse.receipts().SendChain(std::span(chain).subspan(next), attempt.durability());
      }
      attempt.Run();
      NoteEnded(attempt);
    }
    if (attempt.effort() && !attempt.unsettled()) continue;
    warehouse.Rollback();
    break;
  }
  return status;
}

Runner::Ending Runner::Do(const decision::Wait& decision) {
  const Duration longest = decision.until == kNever
                               ? kHour
                               : std::max<Duration>(decision.until - context_.world.Now(), 0);
  if (std::ranges::any_of(slots_, [](const Slot& slot) { return slot.attempt != nullptr; })) {
    workers_->Wait(longest);
  } else {
    context_.world.Sleep(longest);
  }
  return std::nullopt;
}

Runner::Ending Runner::Do(const schemas::LoadEndedT& event) {
  const replay::State& state = invocation_.state();
  const bool own = state.load->state == LoadStatus::Running;
  if (const absl::Status flushed = settled_ ? invocation_.Flush() : absl::OkStatus();
      !flushed.ok()) {
    if (IsJournalFailure(flushed)) return flushed;
    // Commits may have been lost, and only the receipts can tell.
    if (++setbacks_ > context_.plan.retry.retries) {
      return GiveUp(Unreachable(context_.plan.warehouse, flushed));
    }
    log::Warning("the warehouse did not confirm load {}: {}; settling again", event.load,
                 MessageOf(flushed));
    settled_ = false;
    return std::nullopt;
  }
  setbacks_ = 0;
  if (absl::Status recorded = recorder_.Record(event); !recorded.ok()) return recorded;
  if (!own) return std::nullopt;
  if (event.state == LoadStatus::Failed && event.closed && agenda_.isolates()) {
    replay::NoteEnded(state, agenda_, goal_);
    log::Info("Load {} has failed in part; the other steps go on", event.load);
    return std::nullopt;
  }
  switch (event.state) {
    case LoadStatus::Completed:
      // From its start, a recovered load's time would be mostly the wait for this run.
      log::Info("Load {} completed in {}{}{}", event.load,
                FormatDuration(state.load->ended -
                               (state.load->recoveries > 0 ? resumed_at_ : state.load->started)),
                state.load->recoveries > 0 ? " of recovery" : "", progress_.EndLoad());
      return std::nullopt;
    case LoadStatus::Discarded:
      log::Warning("load {} is closed: {}", event.load, event.note);
      return std::nullopt;
    case LoadStatus::Interrupted: {
      absl::Status steps = FailedLoad(context_.plan, state);
      return ExitCode(steps) == 3 ? std::move(steps) : StoppedBySignal(state);
    }
    default: {
      absl::Status steps = FailedLoad(context_.plan, state);
      if (!steps.ok()) return steps;
      return Failed(fmt::format("load {} has failed; `windlass status` shows where", event.load));
    }
  }
}

Runner::Ending Runner::Do(const decision::AskOperator& decision) {
  return decision.in_doubt.empty() ? HeldForOperator(invocation_.state())
                                   : StepsInDoubt(invocation_.state(), decision.in_doubt);
}

Runner::Ending Runner::Do(const decision::Refuse& decision) {
  return GiveUp(Refused(context_.plan, invocation_.state(), decision.refusal));
}

Runner::Ending Runner::Do(const decision::Done& /*decision*/) {
  if (context_.world.stop) return StoppedBySignal(invocation_.state());
  if (!goal_.opened && !goal_.recovered && goal_.target) {
    log::Info("Nothing to load up to {}", FormatTime(*goal_.target));
  }
  WarnOfHeldSelection(context_.plan, invocation_.state(), goal_, invocation_.staging());
  WL_TRY(StepsLeftFailed(context_.plan, invocation_.state(), goal_));
  return held_too_long_;
}

}  // namespace windlass::engine
