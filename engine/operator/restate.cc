#include "replay/restate.h"

#include "base/hint.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "engine/run/advice.h"
#include "engine/run/follows.h"
#include "engine/run/runner.h"

namespace windlass::engine {
namespace {

// Says before anything is written how the restate differs from what was asked.
void AnnounceRestate(const Invocation& invocation, const replay::Restatement& restatement) {
  const plan::Plan& plan = invocation.context().plan;
  const Window range = restatement.goals.front().range;
  if (restatement.widened) {
    log::Warning("the range is widened to {}, since `align` is {}", FormatWindow(range),
                 FormatDuration(plan.align));
  }
  if (restatement.goals.size() > 1) {
    log::Warning(
        "{} will go on past {} to the watermark: its later windows replace, clear or build on "
        "the rows of earlier ones, so they must run again too",
        Names(restatement.goals[1].steps), FormatTime(range.end));
  }
  for (const replay::Refusal& warning : restatement.warnings) {
    log::Warning("{}", Warned(plan, invocation.state(), warning));
  }
  if (!restatement.stale.empty()) {
    std::vector<std::string> command = {"restate"};
    command.insert(command.end(), restatement.stale.begin(), restatement.stale.end());
    command.insert(command.end(), {"--from", FormatTime(range.begin)});
    if (restatement.goals.size() == 1)
      command.insert(command.end(), {"--to", FormatTime(range.end)});
    command.emplace_back("--downstream");
    log::Warning(
        "these steps depend on the restated rows, and will be stale: `{}`. To restate them "
        "afterwards, enable any that is disabled, and run `{}`",
        fmt::join(restatement.stale, "`, `"), Hint(command));
  }
  if (restatement.resumes_at) {
    log::Info("Resuming the restate at {}; `--restart` would begin again",
              FormatTime(*restatement.resumes_at));
  }
}

}  // namespace

absl::StatusOr<std::string> Restate(const Context& context, const RestateOptions& options) {
  WL_ASSIGN(const Loaders loaders, MakeLoaders(context));
  return Operate(context, "restate", false, [&](Invocation& invocation) -> Answer {
    Runner runner(invocation, loaders);
    WL_TRY(invocation.Settle());
    WL_TRY(invocation.FollowRenames(true));
    const replay::State& state = invocation.state();
    WL_TRY(RefuseBadStaging(context.plan, state));
    const replay::RestateRequest request{options.steps,   options.from,       options.to,
                                         options.restart, options.downstream, options.force};
    WarehouseQuestions questions(invocation);
    const auto decided =
        replay::Restate(context.plan, state, questions.warehouse(), request, invocation.tokens());
    WL_TRY(questions.status());
    WL_ASSIGN(const replay::Restatement restatement, invocation.Accept(decided));
    if (!options.force) WL_TRY(RefuseRestateAhead(invocation, restatement.goals.back().range.end));

    AnnounceRestate(invocation, restatement);
    if (restatement.progress) WL_TRY(invocation.Amend(*restatement.progress));
    for (const replay::Goal& goal : restatement.goals) WL_TRY(runner.Pursue(goal));
    runner.progress().LogSummary();
    const replay::Goal& goal = restatement.goals.front();
    if (const auto ending = replay::EndRestate(state, goal.steps, invocation.tokens())) {
      WL_TRY(invocation.Amend(*ending));
    }
    return fmt::format(
        "Restated {} over {}.\n{}", Names(goal.steps), FormatWindow(goal.range),
        restatement.stale.empty() ? "" : fmt::format("Now stale: {}.\n", Names(restatement.stale)));
  });
}

}  // namespace windlass::engine
