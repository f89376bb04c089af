#include <algorithm>
#include <set>

#include "base/hint.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "engine/refusals.h"
#include "engine/run/runner.h"
#include "loaders/flow.h"
#include "replay/move.h"
#include "replay/window.h"

namespace windlass::engine {
namespace {

bool HasKey(const plan::Step& step) {
  return step.into() != nullptr && step.into()->write == plan::Write::kUpsert;
}

absl::StatusOr<std::vector<const plan::Step*>> StepsToRestate(
    const plan::Plan& plan, const std::vector<std::string>& names) {
  std::vector<std::string> ids;
  ids.reserve(plan.steps.size());
  for (const plan::Step& step : plan.steps) ids.push_back(step.id);
  std::vector<const plan::Step*> steps;
  for (const std::string& name : names) {
    WL_ASSIGN(const std::string id, UnlessRefused(plan, {}, replay::ResolveStep(name, ids)));
    const plan::Step& step = *std::ranges::find(plan.steps, id, &plan::Step::id);
    if (!step.has_watermark()) {
      return BadInput(fmt::format(
          "`{}` has no windows to restate{}", id,
          replay::IsReport(replay::KindOf(step)) ? "; see `windlass prepare --help`" : ""));
    }
    if (!step.enabled)
      return BadInput(fmt::format("`{}` is disabled; enable it to restate it", id));
    if (std::ranges::find(steps, &step) == steps.end()) steps.push_back(&step);
  }
  return steps;
}

// The steps that stage rows for any of `steps` must be among them. Returns those that replace their
// table, and so need no `clear`.
absl::StatusOr<std::set<const plan::Step*>> StagingAmong(
    const plan::Plan& plan, const std::vector<const plan::Step*>& steps) {
  std::set<const plan::Step*> staging;
  for (const plan::Step* reader : steps) {
    for (const plan::Step* step : loaders::StagingOf(plan, *reader)) {
      if (step->into() != nullptr && step->into()->write == plan::Write::kReplace)
        staging.insert(step);
      if (std::ranges::count(steps, step) > 0) continue;
      return BadInput(Diagnostic{
          .headline = fmt::format("`{}` cannot be restated without `{}`", reader->id, step->id),
          .cause = "it reads that step's staging table, which now holds another window",
          .safe = "nothing was changed",
          .next = fmt::format("name both: `{}`",
                              Hint({"restate", step->id, reader->id, "--from", "TIME"}))}
                          .Text());
    }
  }
  return staging;
}

// Running the step again over what is left of `range` must replace its rows, not add to them.
absl::Status CheckRestatable(const plan::Step& step, const replay::StepState& own, Window range,
                             bool restart, bool stages) {
  const Time watermark = own.receipt.watermark.value_or(step.start);
  if (!own.receipt.watermark || range.end > watermark) {
    return BadInput(
        fmt::format("`{}` has loaded only up to {}, so it cannot be restated up to {}; "
                    "`windlass run` loads the rest",
                    step.id, FormatTime(watermark), FormatTime(range.end)));
  }
  const Window rest{restart ? range.begin : replay::RestatedUpTo(own, range.begin), range.end};
  if (rest.begin > rest.end) {
    return BadInput(fmt::format(
        "an unfinished restate of `{}` from this time has already passed {}; add `--restart` to "
        "begin again",
        step.id, FormatTime(range.end)));
  }
  if (rest.empty() || stages || !step.clear.empty() || replay::IsGap(own.receipt, rest) ||
      (HasKey(step) && range.end == watermark)) {
    return absl::OkStatus();
  }
  std::string next = "give the step `clear`, SQL that deletes what it loaded for the window";
  if (HasKey(step)) next += ";\nor leave `--to` out, so that the newest rows are written last";
  for (const Window gap : own.receipt.gaps) {
    next += fmt::format(
        ";\nor fill its gap: `{}`",
        Hint({"restate", step.id, "--from", FormatTime(gap.begin), "--to", FormatTime(gap.end)}));
  }
  return BadInput(Diagnostic{
      .headline = fmt::format("`{}` cannot be restated over {}", step.id, FormatWindow(rest)),
      .cause = HasKey(step) ? "it has no `clear`, and older rows would overwrite newer ones"
                            : "it has no `clear`, so its rows would be loaded twice",
      .safe = "nothing was changed",
      .next = next}
                      .Text());
}

// Without `clear`, a gap is filled only once, so the rows that `step` reads must be there by then.
absl::Status CheckFeedersWhole(const plan::Plan& plan, const replay::State& state,
                               const plan::Step& step, const replay::Goal& goal) {
  for (const plan::Step& feeder : plan.steps) {
    for (const Window gap : state.Of(feeder.id).receipt.gaps) {
      if (gap.end <= goal.range.begin || gap.begin >= goal.range.end) continue;
      if (std::ranges::count(goal.steps, feeder.id) > 0 || !loaders::Feeds(plan, feeder, step))
        break;
      const std::string cause = fmt::format("`{}` reads a table of `{}`, which skipped {}", step.id,
                                            feeder.id, FormatWindow(gap));
      if (!step.clear.empty() || HasKey(step)) {
        log::Warning("{}; restate it again once that gap is filled", cause);
        continue;
      }
      return BadInput(Diagnostic{
          .headline = "the restate would leave rows out, and could not be repeated",
          .cause = cause,
          .safe = "nothing was changed",
          .next =
              fmt::format("name both: `{}`;\n"
                          "or, to go on without those rows, give `{}` a `clear`",
                          Hint({"restate", feeder.id, step.id, "--from",
                                FormatTime(goal.range.begin), "--to", FormatTime(goal.range.end)}),
                          step.id)}
                          .Text());
    }
  }
  return absl::OkStatus();
}

absl::Status ClearProgress(Invocation& invocation, const std::vector<std::string>& ids) {
  replay::Amendment amendment{.action = schemas::Action::EndRestate, .steps = ids};
  for (const std::string& id : ids) {
    const replay::StepState& own = invocation.state().Of(id);
    if (own.receipt.restated.empty()) continue;
    Receipt receipt = replay::Moved(own, invocation.context().world.Random());
    receipt.restated = {};
    amendment.changes.push_back({id, std::move(receipt)});
  }
  return amendment.changes.empty() ? absl::OkStatus() : invocation.Amend(std::move(amendment));
}

// A step that was a piece ahead, and has loaded another window since, no longer holds that piece in
// its staging table. It goes back to `level`, where its readers stand.
absl::Status DrawLevel(Invocation& invocation, const std::vector<const plan::Step*>& steps,
                       const std::set<const plan::Step*>& staging, Time from, Time level) {
  replay::Amendment amendment{.action = schemas::Action::EndRestate};
  for (const plan::Step* step : steps) {
    const replay::StepState& own = invocation.state().Of(step->id);
    const bool repeatable = !step->clear.empty() || staging.contains(step);
    if (!repeatable || replay::RestatedUpTo(own, from) <= level ||
        own.receipt.window.end == own.receipt.restated.end) {
      continue;
    }
    Receipt receipt = replay::Moved(own, invocation.context().world.Random());
    receipt.restated = level > from ? Window{from, level} : Window();
    amendment.steps.push_back(step->id);
    amendment.changes.push_back({step->id, std::move(receipt)});
  }
  return amendment.changes.empty() ? absl::OkStatus() : invocation.Amend(std::move(amendment));
}

absl::Status CheckNothingUnfinished(const replay::State& state) {
  const replay::Load* load = state.unfinished();
  const bool resetting = state.Of(replay::kResetId).receipt.exists();
  if (!resetting && (load == nullptr || load->kind == replay::LoadKind::Restate)) {
    return absl::OkStatus();
  }
  return NeedsOperator(Diagnostic{
      .headline = resetting ? "a reset is waiting for the next run"
                            : fmt::format("load {} is unfinished", load->number),
      .cause = "a restate could overwrite staged rows that have yet to be read",
      .safe = "nothing was changed",
      .next = resetting ? "run `windlass run`"
                        : "finish it with `windlass run`, or give it up with `windlass discard`; "
                          "then restate"}
                           .Text());
}

// Another host, or a journal since lost, may have left a load half done.
absl::Status CheckNobodyLags(const replay::State& state, const std::string& id) {
  const replay::Graph graph(state);
  const auto& nodes = graph.nodes();
  const auto own = std::ranges::find(nodes, id, &replay::Node::id) - nodes.begin();
  const std::vector<bool> waits = graph.Dependants({static_cast<int>(own)});
  const Receipt& receipt = state.Of(id).receipt;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const replay::Planned& planned = graph.PlannedOf(nodes[i]);
    if (!waits[i] || planned.kind != replay::StepKind::Windowed) continue;
    const Time watermark = replay::WatermarkOf(planned, state.Of(planned.id));
    if (watermark < receipt.window.begin || watermark >= receipt.window.end) continue;
    return NeedsOperator(
        Diagnostic{.headline = fmt::format("`{}` has yet to follow `{}` over {}", planned.id, id,
                                           FormatWindow(receipt.window)),
                   .cause = "a restate could overwrite staged rows that have yet to be read",
                   .safe = "nothing was changed",
                   .next = "run `windlass run`, then restate"}
            .Text());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Restate(const Context& context, const RestateOptions& options) {
  WL_ASSIGN(const auto steps, StepsToRestate(context.plan, options.steps));
  WL_ASSIGN(const auto staging, StagingAmong(context.plan, steps));
  WL_ASSIGN(const Loaders loaders, MakeLoaders(context));
  return Operate(
      context, "restate", false, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        Runner runner(invocation, loaders);
        WL_TRY(invocation.Settle());
        WL_TRY(invocation.FollowRenames(true));
        const replay::State& state = invocation.state();
        WL_TRY(CheckNothingUnfinished(state));

        replay::Goal goal{.kind = replay::Goal::Kind::kRestate, .range = {options.from, kNever}};
        Time resume_at = kNever;
        for (const plan::Step* step : steps) {
          const replay::StepState& own = state.Of(step->id);
          goal.steps.push_back(step->id);
          goal.range.end = std::min(goal.range.end, own.receipt.watermark.value_or(step->start));
          resume_at = std::min(resume_at, replay::RestatedUpTo(own, options.from));
        }
        goal.range.end = options.to.value_or(goal.range.end);
        if (goal.range.empty()) {
          return BadInput(fmt::format("`--from {}` is not before {}, {}", FormatTime(options.from),
                                      options.to ? "`--to`" : "the watermark",
                                      FormatTime(goal.range.end)));
        }
        for (const Time edge : {goal.range.begin, goal.range.end}) {
          if (const auto span = replay::RepeatedSpan(context.plan, edge)) {
            return BadInput(
                fmt::format("{} lies in an hour that a database's `timezone` repeats; use {} "
                            "or {}",
                            FormatTime(edge), FormatTime(span->begin), FormatTime(span->end)));
          }
        }
        for (const plan::Step* step : steps) {
          WL_TRY(CheckRestatable(*step, state.Of(step->id), goal.range, options.restart,
                                 staging.contains(step)));
          WL_TRY(CheckNobodyLags(state, step->id));
          WL_TRY(CheckFeedersWhole(context.plan, state, *step, goal));
        }
        if (options.restart) {
          WL_TRY(ClearProgress(invocation, goal.steps));
        } else {
          WL_TRY(DrawLevel(invocation, steps, staging, options.from, resume_at));
          if (resume_at > options.from) {
            log::Info("Resuming the restate at {}; `--restart` would begin again",
                      FormatTime(resume_at));
          }
        }
        WL_TRY(runner.Pursue(goal));
        WL_TRY(ClearProgress(invocation, goal.steps));
        return fmt::format("Restated {} over {}.\n", Names(goal.steps), FormatWindow(goal.range));
      });
}

}  // namespace windlass::engine
