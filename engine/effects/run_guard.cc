#include "engine/effects/run_guard.h"

#include <algorithm>

#include "base/log.h"
#include "engine/effects/bounds.h"
#include "engine/effects/receipt_guard.h"
#include "engine/effects/table_guard.h"
#include "engine/run/follows.h"
#include "sql/url.h"

namespace windlass::engine {

absl::StatusOr<bool> RunGuard::Before(const replay::Decision& next, const replay::Goal& goal,
                                      const replay::Agenda& agenda) {
  namespace decision = replay::decision;
  if (invocation_.warehouse().witness() == nullptr || invocation_.context().world.stop)
    return false;
  if (!begun_) {
    WL_TRY(invocation_.effects().GuardEnvironments(invocation_.context(), invocation_.warehouse()));
    WL_TRY(PublishRoster(invocation_));
    begun_ = true;
  }
  const std::int64_t revision = invocation_.state().revision;
  if (const auto* start = std::get_if<decision::Start>(&next)) {
    WL_TRY(CheckReceipts());
    const replay::Graph& graph = agenda.graph();
    if (graph.PlannedOf(graph.nodes()[start->node]).kind == replay::StepKind::Setup) {
      tables_checked_ = false;
    } else {
      WL_TRY(CheckTables(goal));
    }
  } else if (const auto* ended = std::get_if<schemas::LoadEndedT>(&next)) {
    if (ended->state == replay::LoadStatus::Completed) WL_TRY(CheckTables(goal));
    WL_TRY(invocation_.effects().Save(invocation_.warehouse()));
  } else if (std::holds_alternative<decision::Reset>(next)) {
    tables_checked_ = false;
  } else if (const auto* opened = std::get_if<schemas::LoadOpenedT>(&next)) {
    WL_TRY(BeforeLoad(goal, true));
    WL_TRY(days_.Before(goal, {opened->window_begin, opened->window_end}, opened->steps));
  } else if (std::holds_alternative<schemas::LoadResumedT>(next)) {
    WL_TRY(BeforeLoad(goal, true));
    const replay::Load& load = *invocation_.state().load;
    WL_TRY(days_.Before(goal, {load.window_begin, load.window_end}, load.steps));
  } else if (std::holds_alternative<decision::Done>(next)) {
    WL_TRY(BeforeLoad(goal, false));
  }
  return invocation_.state().revision != revision;
}

absl::Status RunGuard::CheckReceipts() {
  EffectsKeeper& keeper = invocation_.effects();
  if (receipts_checked_ == keeper.loads()) return absl::OkStatus();
  WL_TRY(GuardReceipts(invocation_));
  if (receipts_checked_ == 0) WL_TRY(keeper.FollowOtherPlans(invocation_.warehouse()));
  receipts_checked_ = keeper.loads();
  return absl::OkStatus();
}

absl::Status RunGuard::BeforeLoad(const replay::Goal& goal, bool more_work) {
  EffectsKeeper& keeper = invocation_.effects();
  WL_TRY(CheckReceipts());
  if (more_work) keeper.FindLateTables();
  if (more_work && (keeper.stale() || keeper.old())) tables_checked_ = false;
  // A setup step may make, fill or rename the tables.
  return tables_checked_ || IsSetupDue(invocation_.state()) ? absl::OkStatus() : CheckTables(goal);
}

absl::Status RunGuard::CheckTables(const replay::Goal& goal) {
  if (tables_checked_) return absl::OkStatus();
  EffectsKeeper& keeper = invocation_.effects();
  if (keeper.stale() || keeper.old()) WL_TRY(keeper.Refresh(invocation_.warehouse()));
  WL_TRY(keeper.GuardEnvironments(invocation_.context(), invocation_.warehouse()));
  GuardedSteps steps{.all = goal.kind == replay::Goal::Kind::kLoad,
                     .only = {goal.steps.begin(), goal.steps.end()}};
  for (const plan::Step& step : invocation_.context().plan.steps) {
    // To restate a step from its start fills its table, whichever that is.
    if (steps.only.contains(step.id) && goal.range.begin <= step.start &&
        goal.range.end >= invocation_.state().Of(step.id).receipt.watermark) {
      steps.accepted.insert(step.id);
    }
  }
  WL_TRY(GuardTables(invocation_, steps));
  tables_checked_ = true;
  if (!std::exchange(bounds_checked_, true)) WarnOfBounds();
  return absl::OkStatus();
}

void RunGuard::WarnOfBounds() {
  const Context& context = invocation_.context();
  JobConnections& job = invocation_.jobs().front();
  BoundsAdvisor advisor(context.plan, [&](const std::string& source) -> database::Connection* {
    if (source.empty()) return job.warehouse.get();
    // To wait for a server that is down is the step's business.
    const sql::Scheme* scheme = sql::SchemeOf(context.plan.sources.at(source).url);
    const auto open = job.sources.find(source);
    const bool connected = open != job.sources.end() && open->second && open->second->alive();
    if (!connected && (scheme == nullptr || scheme->address != sql::Address::kFile)) return nullptr;
    return job.Source(context, source, Watch{&context.world.stop}).value_or(nullptr);
  });
  std::vector<std::string> warnings;
  for (size_t i = 0; i < context.plan.steps.size(); ++i) {
    const plan::Step& step = context.plan.steps[i];
    const EffectsKeeper::Step& own = invocation_.effects().steps()[i];
    if (!step.enabled || !own.best.binds_window) continue;
    const bool proven =
        own.record.loaded && (!own.record.identities.empty() || own.best.Accumulated().empty());
    advisor.Look(step, proven ? BoundsAdvisor::Depth::kNewest : BoundsAdvisor::Depth::kSample,
                 warnings);
  }
  for (const std::string& warning : warnings) log::Warning("{}", warning);
}

}  // namespace windlass::engine
