#include "engine/run/run.h"

#include "base/hint.h"
#include "base/log.h"
#include "engine/messages.h"
#include "engine/run/advice.h"
#include "engine/run/model_advice.h"
#include "engine/run/runner.h"
#include "plan/mistakes.h"
#include "replay/amend.h"
#include "replay/cast.h"

namespace windlass::engine {

absl::StatusOr<replay::Goal> GoalOf(const RunOptions& options, Time now) {
  if (options.until > now) {
    return BadInput(Diagnostic{
        .headline = fmt::format("`--until {}` is in the future", FormatTime(*options.until)),
        .cause = "rows may still arrive for that time, and would be left behind the watermark",
        .next = fmt::format("give a time up to {}, or leave `--until` out",
                            FormatTime(now / kSecond * kSecond))}
                        .Text());
  }
  return replay::Goal{
      .kind = options.prepare ? replay::Goal::Kind::kPrepare : replay::Goal::Kind::kLoad,
      .mode = static_cast<schemas::Mode>(options.mode)};
}

absl::StatusOr<std::optional<replay::Selection>> SelectionOf(const plan::Plan& plan,
                                                             const RunOptions& options) {
  if (options.select.empty()) return std::nullopt;
  auto matched = replay::MatchSteps(plan, options.select);
  const auto* refusal = std::get_if<replay::Refusal>(&matched);
  if (refusal == nullptr) return std::get<replay::Selection>(std::move(matched));
  Diagnostic message{
      .headline = fmt::format("`--select {}` matches no step", refusal->step),
      .safe = "nothing was run",
      .next =
          "give an id such as `fact/sales`, or a pattern in quotes such as 'model/*';\n"
          "`windlass run --dry-run` lists the steps"};
  if (refusal->why == replay::Why::kDisabled) {
    message.headline = fmt::format("`--select` names `{}`, which is disabled", refusal->step);
    message.next = "enable it in the plan, or leave it out";
  } else if (refusal->why == replay::Why::kAmbiguousStep) {
    message.headline =
        fmt::format("`--select {}` could be any of {}", refusal->step, Names(refusal->steps));
    message.next = fmt::format("give the whole id, or '*/{}' for all of them", refusal->step);
  } else {
    message.headline += plan::Mistakes("").Suggest(refusal->step, replay::IdsOf(plan.steps));
  }
  return BadInput(message.Text());
}

void WarnOfHeldSelection(const plan::Plan& plan, const replay::State& state,
                         const replay::Goal& goal, const replay::StagingRecords& records) {
  if (goal.selected.empty() || !goal.target) return;
  constexpr int kMostWarnings = 10;
  int held = 0;
  for (const auto& [step, standing] : replay::Casting(plan, state, goal, records).Waits()) {
    if (!goal.Selects(step) || standing.why != replay::Lag::kHeldBack) continue;
    if (++held > kMostWarnings) continue;
    const std::string& id = plan.steps[step].id;
    log::Warning("`{}` is held back{}: it {}; `{}` runs that too", id,
                 standing.reachable ? " at " + FormatTime(*standing.reachable) : "",
                 replay::Explain(standing), Hint({"run", "--select", "+" + id, standing.cause}));
  }
  if (held > kMostWarnings) log::Warning("{} more steps are held back", held - kMostWarnings);
}

absl::Status Run(const Context& context, const RunOptions& options) {
  const Time start = context.world.Now();
  WL_ASSIGN(replay::Goal goal, GoalOf(options, start));
  WL_ASSIGN(const auto selection, SelectionOf(context.plan, options));
  WL_ASSIGN(const Loaders loaders, MakeLoaders(context));
  return Invocation::With(context, options.prepare ? "prepare" : "run", false,
                          [&](Invocation& invocation) {
                            Runner runner(invocation, loaders);
                            WL_TRY(invocation.Settle());
                            WL_TRY(invocation.FollowRenames(true));
                            WL_TRY(ReviewPlan(invocation));
                            WL_TRY(ReviewModels(invocation));
                            if (selection)
                              goal.selected = replay::SelectedSteps(invocation.state(), *selection);
                            absl::Status status = runner.Pursue(goal, start, options.until);
                            WarnOfOldRows(context.plan, invocation.state(), loaders);
                            runner.progress().LogSummary();
                            return status;
                          });
}

}  // namespace windlass::engine
