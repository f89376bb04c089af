#include "engine/run/run.h"

#include "engine/run/advice.h"
#include "engine/run/model_advice.h"
#include "engine/run/runner.h"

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

absl::Status Run(const Context& context, const RunOptions& options) {
  const Time start = context.world.Now();
  WL_ASSIGN(const replay::Goal goal, GoalOf(options, start));
  WL_ASSIGN(const Loaders loaders, MakeLoaders(context));
  return Invocation::With(
      context, options.prepare ? "prepare" : "run", false, [&](Invocation& invocation) {
        Runner runner(invocation, loaders);
        WL_TRY(invocation.Settle());
        WL_TRY(invocation.FollowRenames(true));
        WL_TRY(ReviewPlan(context.plan, invocation.state(), invocation.staging()));
        WL_TRY(ReviewModels(invocation));
        absl::Status status = runner.Pursue(goal, start, options.until);
        WarnOfOldRows(context.plan, invocation.state(), loaders);
        return status;
      });
}

}  // namespace windlass::engine
