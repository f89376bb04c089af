#include <algorithm>

#include "engine/effects/run_guard.h"
#include "engine/messages.h"
#include "engine/operator/reset.h"
#include "engine/run/advice.h"
#include "engine/run/attempt.h"
#include "engine/run/model_advice.h"
#include "engine/run/run.h"
#include "engine/run/target.h"
#include "replay/cast.h"
#include "replay/move.h"
#include "replay/view.h"
#include "replay/window.h"

namespace windlass::engine {
namespace {

// Follows replay::Next through a preview in which every attempt commits.
class Forecaster {
 public:
  Forecaster(Invocation& invocation, const Loaders& loaders, replay::Goal goal)
      : invocation_(invocation), loaders_(loaders), goal_(std::move(goal)) {
    for (const replay::StepState& step : invocation.state().steps) {
      front_ = std::max(front_, step.receipt.watermark.value_or(front_));
    }
    goal_.began = invocation.state().event;
  }

  absl::StatusOr<Forecast> Run(Time start, std::optional<Time> until, bool connected) {
    constexpr size_t kMostAttempts = 100'000;
    namespace decision = replay::decision;
    const plan::Plan& plan = invocation_.context().plan;
    const replay::State& state = invocation_.state();
    Recorder& recorder = invocation_.recorder();
    RunGuard guard(invocation_);
    while (true) {
      const replay::Decision next = replay::Next(
          plan, state, goal_, {.now = start, .staging = &invocation_.staging()}, agenda_);
      // The guard looks at the warehouse, which has none of the attempts that are pretended here.
      if (connected && !goal_.opened && !goal_.recovered) {
        WL_ASSIGN(const bool again, guard.Before(next, goal_, agenda_));
        if (again) continue;
      }
      if (const auto* attempt = std::get_if<decision::Start>(&next)) {
        WL_TRY(Pretend(*attempt));
      } else if (const auto* opened = std::get_if<schemas::LoadOpenedT>(&next)) {
        forecast_.cut = forecast_.attempts.size() >= kMostAttempts;
        if (forecast_.cut) break;
        WL_TRY(recorder.Record(*opened));
        if (!goal_.opened) WarnOfLoadingBehind(state);
        replay::NoteOpened(state, goal_);
        WarnOfMissingInputs(plan, state, warned_);
      } else if (const auto* resumed = std::get_if<schemas::LoadResumedT>(&next)) {
        goal_.recovered = true;
        WL_TRY(recorder.Record(*resumed));
      } else if (const auto* ended = std::get_if<schemas::LoadEndedT>(&next)) {
        const bool own = state.load->state == replay::LoadStatus::Running;
        WL_TRY(recorder.Record(*ended));
        if (own && !ended->closed) break;
        if (own) replay::NoteEnded(state, agenda_, goal_);
      } else if (std::holds_alternative<decision::Reset>(next)) {
        WL_TRY(CarryOutReset(invocation_));
      } else if (std::holds_alternative<decision::FindTarget>(next)) {
        goal_.target = replay::Target(plan, start, until);
        if (!connected) continue;
        WL_ASSIGN(const Target target, FindTarget(invocation_, goal_, start, until));
        goal_.target = target.time;
      } else if (const auto* ask = std::get_if<decision::AskOperator>(&next)) {
        return ask->in_doubt.empty() ? HeldForOperator(state) : StepsInDoubt(state, ask->in_doubt);
      } else if (const auto* refuse = std::get_if<decision::Refuse>(&next)) {
        return Refused(plan, state, refuse->refusal);
      } else {
        NoteWaits();
        break;
      }
    }
    return std::move(forecast_);
  }

 private:
  void NoteWaits() {
    if (!goal_.target) return;
    const plan::Plan& plan = invocation_.context().plan;
    const replay::State& state = invocation_.state();
    if (!replay::StepsGoApart(plan, state, goal_)) return;
    for (const auto& [step, standing] :
         replay::Casting(plan, state, goal_, invocation_.staging()).Waits()) {
      const bool manual = plan.manual_resume && standing.why == replay::Lag::kFailed;
      forecast_.waits.push_back(
          {plan.steps[step].id, standing.reachable,
           replay::Explain(standing) + (manual ? ", and waits for `requeue`" : "")});
    }
  }

  // Why the node is about to run, unless it is only that there is new time.
  std::string ReasonToRun(const replay::decision::Start& start, Window window) const {
    const replay::State& state = invocation_.state();
    const replay::Node& node = agenda_.graph().nodes()[start.node];
    const replay::Planned& planned = agenda_.graph().PlannedOf(node);
    const replay::StepState& own = state.Of(node.id);
    if (start.restage) {
      return fmt::format("stages this window again for `{}`",
                         state.outline->steps[start.restage->reader].id);
    }
    if (own.failure || own.tried_to != 0) return "is tried again";
    if (!window.empty()) {
      const bool behind =
          state.load->partial && window.begin < front_ && planned.align == 0 && !planned.timeless;
      return behind ? "catches up" : "";
    }
    if (own.receipt.commits == 0) return "has never run";
    if (planned.every_run) return "runs in every run";
    if (state.load->kind == replay::LoadKind::Prepare) return "is run by `prepare`";
    if (own.receipt.digest != planned.digest) return "has changed";
    return state.load->mode == schemas::Mode::Incremental ? "follows the steps before it"
                                                          : "is asked for by `--mode`";
  }

  absl::Status Pretend(const replay::decision::Start& start) {
    const replay::Node& node = agenda_.graph().nodes()[start.node];
    const replay::State& state = invocation_.state();
    const replay::Load& load = *state.load;
    const replay::StepState& own = state.Of(node.id);
    const plan::Step& step = invocation_.context().plan.steps[node.planned];
    const Window window =
        start.restage ? start.restage->window : agenda_.graph().WindowOf(state, node);
    if (start.restage) LogRestaging(invocation_.context().plan, *start.restage, readers_logged_);
    Forecast::Attempt& attempt = forecast_.attempts.emplace_back(
        Forecast::Attempt{.load = load.number,
                          .kind = std::string(goal_.opened ? replay::Name(load.kind) : "recovery"),
                          .load_window = {load.window_begin, load.window_end},
                          .step = node.id});
    attempt.why = ReasonToRun(start, window);
    if (step.has_watermark()) attempt.window = {window.begin - step.lookback, window.end};
    if (auto [entry, added] = forecast_.sequences.try_emplace(node.id); added && node.part == 0) {
      attempt.intent = loaders_[node.planned]->OutlookFrom(own.receipt.position).intent;
      for (const loaders::Sequence& sequence : loaders_[node.planned]->Sequences()) {
        entry->second.push_back({fmt::format("{}:{}", sequence.file, sequence.line), sequence.sql});
      }
    }

    schemas::AttemptStartedT started;
    started.step = node.id;
    started.load = load.number;
    const Receipt done =
        replay::Finished((start.restage ? replay::BegunAgain : replay::Begun)(own, load, window, 1),
                         agenda_.graph().PlannedOf(node));
    started.receipt = replay::Pack(done);
    if (step.has_watermark()) {
      const replay::Staged staged(agenda_.staging(), state, invocation_.staging());
      invocation_.NoteStaged(invocation_.StagingMoves(staged.RecordsAfter(start.node, done)));
    }
    schemas::AttemptEndedT ended;
    ended.step = node.id;
    ended.state = replay::StepStatus::Completed;
    ended.parts = own.receipt.parts;
    WL_TRY(invocation_.recorder().Record(started));
    return invocation_.recorder().Record(ended);
  }

  Invocation& invocation_;
  const Loaders& loaders_;
  replay::Goal goal_;
  Time front_ = kEarliest;  // the highest watermark before the run
  replay::Agenda agenda_;
  Forecast forecast_;
  std::set<std::string> warned_;
  std::set<int> readers_logged_;
};

// Stands in for a warehouse that cannot be asked: it holds just what the journal knows of.
absl::Status AssumeNothingCommitted(Invocation& invocation) {
  if (invocation.state().amendment)
    WL_TRY(invocation.recorder().Record(schemas::AmendmentEndedT()));
  for (const replay::StepState& step : invocation.state().steps) {
    if (!step.proposed) continue;
    schemas::ReceiptSettledT event;
    event.step = step.id;
    event.verdict = schemas::Verdict::NotCommitted;
    event.receipt = replay::Pack(step.receipt);
    WL_TRY(invocation.recorder().Record(event));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Forecast> DryRun(const Context& context, const RunOptions& options) {
  const Time start = context.world.Now();
  WL_ASSIGN(replay::Goal goal, GoalOf(options, start));
  WL_ASSIGN(const auto selection, SelectionOf(context.plan, options));
  WL_ASSIGN(const Loaders loaders, MakeLoaders(context));
  Forecast forecast;
  WL_TRY(Invocation::With(context, "run", true, [&](Invocation& invocation) {
    const absl::Status settled = invocation.Settle({.retries = 0});
    if (ExitCode(settled) > 1 || absl::IsCancelled(settled)) return absl::Status(settled);
    if (!settled.ok()) {
      log::Warning("going by the journal alone, since {}", MessageOf(settled));
      WL_TRY(AssumeNothingCommitted(invocation));
    }
    WL_TRY(invocation.FollowRenames(true));
    WL_TRY(ReviewPlan(invocation));
    if (settled.ok()) WL_TRY(ReviewModels(invocation));
    WarnOfOldRows(context.plan, invocation.state(), loaders);
    if (selection) goal.selected = replay::SelectedSteps(invocation.state(), *selection);
    WL_ASSIGN(forecast,
              Forecaster(invocation, loaders, goal).Run(start, options.until, settled.ok()));
    return absl::OkStatus();
  }));
  return forecast;
}

}  // namespace windlass::engine
