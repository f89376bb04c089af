#include "engine/operator/reset.h"

#include <absl/strings/str_join.h>

#include <set>

#include "engine/actions.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "loaders/flow.h"
#include "loaders/upkeep.h"
#include "replay/move.h"

namespace windlass::engine {
namespace {

absl::Status CheckResettable(const Context& context) {
  std::vector<std::string> blind;
  for (const plan::Step& step : context.plan.steps) {
    if (HasUnnamedTargets(context, step)) blind.push_back(step.id);
  }
  if (blind.empty()) return absl::OkStatus();
  return BadInput(Diagnostic{
      .headline = "a reset would load some rows twice",
      .cause = fmt::format("these steps load by the window and name no `targets` to empty: {}",
                           Names(blind)),
      .safe = "nothing was changed",
      .next = "give each of them `targets = [\"table\", …]`, then run the command again"}
                      .Text());
}

std::string TargetsOf(const plan::Plan& plan) {
  std::set<std::string> tables;
  for (const plan::Step& step : plan.steps) {
    if (step.has_watermark()) tables.insert(step.targets.begin(), step.targets.end());
  }
  return tables.empty() ? "no table" : absl::StrJoin(tables, ", ");
}

// A step with a later start of its own may have taken over a table that holds older rows.
std::string OwnStarts(const plan::Plan& plan) {
  std::string lines;
  for (const plan::Step& step : plan.steps) {
    if (!step.has_watermark() || step.start == plan.start) continue;
    lines += fmt::format("  {} loads from its own start, {}{}\n", step.id, FormatTime(step.start),
                         step.targets.empty() ? "" : "; any older rows in its targets are lost");
  }
  return lines;
}

}  // namespace

bool HasUnnamedTargets(const Context& context, const plan::Step& step) {
  return step.has_watermark() && step.targets.empty() &&
         step.traits().evidence == plan::Evidence::kSql &&
         (loaders::UsesWindow(context.plan, step) ||
          (!loaders::AppendedTables(context.plan, step).empty() &&
           !loaders::StagingOf(context.plan, step).empty()));
}

absl::StatusOr<bool> TargetHoldsRows(Invocation& invocation, const plan::Step& step,
                                     const std::string& table) {
  const Context& context = invocation.context();
  const absl::StatusOr<bool> holds = loaders::HoldsRows(table, invocation.warehouse());
  if (holds.ok()) return *holds;
  if (!absl::IsNotFound(holds.status())) return Unreachable(context.plan.warehouse, holds.status());
  if (step.traits().evidence != plan::Evidence::kSql ||
      loaders::NamesTable(context.plan, step, table) ||
      loaders::AppendedTables(context.plan, step).empty()) {
    return false;
  }
  return BadInput(Diagnostic{
      .headline = fmt::format("the target `{}` of `{}` seems to be misspelt", table, step.id),
      .place = fmt::format("{}:{}", context.plan.file, step.line),
      .cause =
          "it is neither in the warehouse nor in the step's SQL, whose rows would be loaded twice",
      .safe = "nothing was changed",
      .next = "correct `targets`, then run the command again"}
                      .Text());
}

absl::StatusOr<std::vector<std::string>> FilledTargets(Invocation& invocation,
                                                       const plan::Step& step) {
  const Context& context = invocation.context();
  std::vector<std::string> lines;
  for (const std::string& table : HasUnnamedTargets(context, step)
                                      ? loaders::AppendedTables(context.plan, step)
                                      : step.targets) {
    WL_ASSIGN(const bool holds, TargetHoldsRows(invocation, step, table));
    if (!holds) continue;
    lines.push_back(
        fmt::format("`{}` would load from its start into `{}`, which holds rows", step.id, table));
  }
  return lines;
}

absl::StatusOr<std::string> Reset(const Context& context, bool confirmed) {
  WL_TRY(CheckResettable(context));
  return Operate(
      context, "reset", !confirmed, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        // Everything will be loaded again, so a restored warehouse is no obstacle. Another one is.
        const absl::Status settled = invocation.Settle();
        if (ExitCode(settled) != 3 || DetailOf(settled, Detail::kCode) != kBehindCode) {
          WL_TRY(settled);
        } else {
          WL_TRY(
              invocation.Settle(context.plan.retry, [](const auto&) { return absl::OkStatus(); }));
        }
        WL_TRY(invocation.FollowRenames(true));
        for (const plan::Step& step : context.plan.steps) {
          if (!invocation.state().Of(step.id).receipt.watermark) continue;
          for (const std::string& table : step.targets) {
            WL_TRY(TargetHoldsRows(invocation, step, table).status());
          }
        }
        // The request is a receipt, so that it outlives the journal and reaches a standby host.
        const std::string id(replay::kResetId);
        WL_TRY(invocation.Amend(
            {.action = schemas::Action::AskReset,
             .changes = {{id, replay::Moved(invocation.state().Of(id), context.world.Random())}}}));
        return fmt::format("The next run {} empty {}, and load everything again from {}.\n{}{}",
                           confirmed ? "will" : "would", TargetsOf(context.plan),
                           FormatTime(context.plan.start), OwnStarts(context.plan),
                           confirmed ? "Until then, `windlass forget reset` calls it off.\n" : "");
      });
}

absl::Status CarryOutReset(Invocation& invocation) {
  const Context& context = invocation.context();
  WL_TRY(CheckResettable(context));
  replay::Amendment amendment{.action = schemas::Action::Reset};
  for (const plan::Step& step : context.plan.steps) {
    if (!step.has_watermark()) continue;
    // Also a step without a receipt gets one, so that another host's first attempt at it loses.
    const Receipt moved = replay::Moved(invocation.state().Of(step.id), context.world.Random());
    amendment.changes.push_back({step.id,
                                 {.counter = moved.counter,
                                  .token = moved.token,
                                  .commits = moved.commits + 1,
                                  .reset_counter = moved.counter}});
  }
  amendment.changes.push_back({std::string(replay::kResetId)});
  log::Info("Resetting: emptying {}", TargetsOf(context.plan));
  return invocation.Amend(std::move(amendment), [&](database::Connection& warehouse) {
    return ResetTables(context.plan, warehouse);
  });
}

}  // namespace windlass::engine
