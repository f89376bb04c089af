#include "engine/effects/receipt_guard.h"
#include "engine/effects/table_guard.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "replay/amend.h"

namespace windlass::engine {

absl::StatusOr<std::string> Accept(const Context& context, const std::vector<std::string>& steps,
                                   bool force) {
  std::vector<std::string> ids;
  for (const plan::Step& step : context.plan.steps) {
    if (step.has_watermark()) ids.push_back(step.id);
  }
  GuardedSteps guarded{.all = false};
  for (const std::string& name : steps) {
    WL_ASSIGN(std::string id, UnlessRefused(context.plan, {}, replay::ResolveStep(name, ids)));
    guarded.accepted.insert(std::move(id));
  }
  return Operate(context, "accept", false, [&](Invocation& invocation) -> Answer {
    WL_TRY(invocation.Settle());
    WL_TRY(invocation.FollowRenames(true));
    if (!force) WL_TRY(GuardAccepting(invocation, guarded.accepted));
    std::string answer;
    for (const std::string& id : guarded.accepted) {
      const std::optional<Time> watermark = invocation.state().Of(id).receipt.watermark;
      answer += fmt::format("`{}` goes on from {}, into its tables as they are.\n", id,
                            watermark ? FormatTime(*watermark) : "its start");
    }
    WL_TRY(invocation.Amend({.action = schemas::Action::Reconcile,
                             .steps = {guarded.accepted.begin(), guarded.accepted.end()},
                             .note = answer}));
    absl::Status stored = GuardTables(invocation, guarded);
    if (stored.ok()) stored = invocation.Flush();
    if (!stored.ok()) return Unreachable(context.plan.warehouse, stored);
    return answer;
  });
}

}  // namespace windlass::engine
