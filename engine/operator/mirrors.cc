#include "engine/operator/mirrors.h"

#include <algorithm>

#include "engine/guard_wording.h"
#include "engine/messages.h"
#include "loaders/mirror/catalog.h"
#include "loaders/mirror/mirror.h"
#include "replay/move.h"

namespace windlass::engine {

absl::StatusOr<bool> IsMirror(Invocation& invocation, const std::string& id) {
  const plan::Plan& plan = invocation.context().plan;
  const plan::Step* planned = StepWithId(plan, id);
  if (planned != nullptr) return planned->phase == plan::Phase::kMirror;
  if (loaders::mirror::HasSlot(invocation.state().Of(id).receipt.position)) return true;
  const auto tables = loaders::mirror::TablesOf(invocation.warehouse(), plan.name, id);
  if (!tables.ok()) return Unreachable(plan.warehouse, tables.status());
  return !tables->empty();
}

absl::StatusOr<std::string> ForgetMirror(Invocation& invocation, const std::string& id) {
  const plan::Plan& plan = invocation.context().plan;
  database::Connection& warehouse = invocation.warehouse();
  const Receipt& receipt = invocation.state().Of(id).receipt;
  WL_ASSIGN(std::string lines, loaders::mirror::DropSlot(plan, id, warehouse,
                                                         Watch{&invocation.context().world.stop}));
  const absl::Status released = CommitMoves(warehouse, {}, [&](database::Connection& connection) {
    return loaders::mirror::ReleaseTables(plan, id, receipt.watermark, connection);
  });
  if (!released.ok()) return Unreachable(plan.warehouse, released);
  const plan::Step* planned = StepWithId(plan, id);
  if (planned != nullptr && planned->enabled)
    lines += "It is still in the plan, so the next run starts it again.\n";
  return lines;
}

void AcceptOtherSources(Invocation& invocation, replay::Amendment& amendment, std::string& lines) {
  const Context& context = invocation.context();
  for (const plan::Step& step : context.plan.steps) {
    const replay::StepState& own = invocation.state().Of(step.id);
    if (!step.enabled || own.receipt.position.empty()) continue;
    const absl::StatusOr<std::string> why = loaders::mirror::WhyForeign(
        context.plan, step, own.receipt.position, Watch{&context.world.stop});
    // A source that is down must not keep the warehouse from being reconciled.
    if (!why.ok()) {
      log::Warning("the source of `{}` could not be asked: {}", step.id, MessageOf(why.status()));
    }
    if (!why.ok() || why->empty()) continue;
    Receipt accepted = replay::Moved(own, context.world.Random());
    accepted.position = loaders::mirror::kReconciled;
    amendment.steps.push_back(step.id);
    amendment.changes.push_back({step.id, std::move(accepted)});
    lines += fmt::format("  {}: {}; make the mirror equal to that source\n", step.id, *why);
  }
}

}  // namespace windlass::engine
