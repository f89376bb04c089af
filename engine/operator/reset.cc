#include "engine/operator/reset.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "engine/actions.h"
#include "engine/messages.h"
#include "engine/operator/forgotten.h"
#include "engine/operator/operator.h"
#include "engine/operator/other_plans.h"
#include "engine/refusals.h"
#include "replay/reset.h"

namespace windlass::engine {
namespace {

// The plan as the actions' code sees it in a reset: of the steps with a watermark, it has only
// those that start again.
plan::Plan PlanOfReset(const plan::Plan& whole, const replay::Reset& reset) {
  plan::Plan plan = whole;
  plan.steps.clear();
  for (int index = 0; index < std::ssize(whole.steps); ++index) {
    if (!whole.steps[index].has_watermark() || std::ranges::binary_search(reset.steps, index)) {
      plan.steps.push_back(whole.steps[index]);
    }
  }
  return plan;
}

std::string TargetsOf(const plan::Plan& plan, const replay::State& state,
                      const replay::Reset& reset) {
  std::set<std::string> tables;
  for (const int step : reset.steps) {
    tables.insert(plan.steps[step].targets.begin(), plan.steps[step].targets.end());
    // A model has no `targets`, but one that keeps rows loses them all the same.
    const plan::Traits traits = plan.steps[step].traits();
    if (!traits.builds.empty() && (!traits.timeless || traits.irreplaceable)) {
      tables.emplace(traits.builds);
    }
    // Nor has a tap, whose streams name its tables.
    if (!traits.runs_program || traits.into != nullptr) continue;
    for (std::string& table : state.EffectsOf(plan.steps[step].id).With(use::kTarget)) {
      tables.insert(std::move(table));
    }
  }
  return tables.empty() ? "no table" : absl::StrJoin(tables, ", ");
}

std::string DescribeReset(const plan::Plan& plan, const replay::State& state,
                          const replay::Reset& reset, bool confirmed) {
  std::string text = fmt::format("The next run {} empty {}, and load {} again from {}{}\n",
                                 confirmed ? "will" : "would", TargetsOf(plan, state, reset),
                                 reset.whole ? "everything" : "these steps", FormatTime(plan.start),
                                 reset.whole ? "." : ":");
  for (const int index : reset.steps) {
    const plan::Step& step = plan.steps[index];
    // A step with a later start of its own may have taken over a table that holds older rows.
    if (step.traits().irreplaceable) {
      text += fmt::format("  {} loses its history, which cannot be computed again\n", step.id);
    } else if (step.start != plan.start) {
      text += fmt::format("  {} loads from its own start, {}{}\n", step.id, FormatTime(step.start),
                          step.targets.empty() ? "" : "; any older rows in its targets are lost");
    } else if (!reset.whole) {
      text += fmt::format("  {}\n", step.id);
    }
  }
  return text + (confirmed ? "Until then, `windlass forget reset` calls it off.\n" : "");
}

// Refuses if emptying the targets deletes, by a trigger or a foreign key, the rows of a step
// outside the reset.
absl::Status GuardCascades(Invocation& invocation, const replay::Reset& reset) {
  if (reset.whole || invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  const replay::State& state = invocation.state();
  sql::EffectsFinder finder(invocation.effects().catalog(), plan.vars);
  for (const int step : reset.steps) {
    for (const std::string& table : plan.steps[step].targets) finder.AddTable(table, use::kDelete);
  }
  Effects reached = std::move(finder).Finish().effects;
  for (const int step : reset.steps) {
    for (const std::string& table :
         state.EffectsOf(plan.steps[step].id).With(use::kTarget | use::kPart)) {
      reached.tables.erase(table);
    }
  }
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    if (std::ranges::binary_search(reset.steps, step)) continue;
    const std::string& id = plan.steps[step].id;
    for (const std::string& table : state.EffectsOf(id).With(use::kFilled)) {
      if ((reached.Of(table) & (use::kDelete | use::kEmpty)) == 0) continue;
      return Refused(plan, state,
                     {.why = replay::Why::kEmptiesOthersRows, .step = id, .tables = {table}});
    }
  }
  return absl::OkStatus();
}

// Refuses, short of `force`, if emptying the targets deletes or changes rows of a table that the
// reset's steps do not fill again, whoever has put them there.
absl::Status GuardBystanders(Invocation& invocation, const replay::Reset& reset, bool force) {
  if (invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  sql::EffectsFinder finder(invocation.effects().catalog(), plan.vars);
  std::set<std::string> refilled;
  for (const int step : reset.steps) {
    for (const std::string& table : plan.steps[step].targets) {
      // TRUNCATE fires other triggers than DELETE does, and follows no foreign key.
      const std::string together = invocation.warehouse().dialect().EmptyTogether({&table, 1});
      together.empty() ? finder.AddTable(table, use::kDelete) : finder.AddScript(together);
    }
    for (std::string& table : invocation.state()
                                  .EffectsOf(plan.steps[step].id)
                                  .With(use::kAdds | use::kUpdate | use::kTarget | use::kPart)) {
      refilled.insert(std::move(table));
    }
  }
  WarehouseQuestions questions(invocation);
  const Effects reached = std::move(finder).Finish().effects;
  for (const auto& [table, uses] : reached.tables) {
    if ((uses & (use::kDelete | use::kEmpty | use::kUpdate)) == 0 || (uses & use::kView) != 0 ||
        refilled.contains(table) || !questions.warehouse().holds_rows(table)) {
      continue;
    }
    WL_TRY(questions.status());
    const std::string loss = fmt::format("the reset would also {} rows of `{}`",
                                         (uses & use::kUpdate) != 0 ? "change" : "delete", table);
    if (force) {
      log::Warning("{}, by a foreign key or a trigger", loss);
      continue;
    }
    return BadInput(Diagnostic{.headline = loss,
                               .cause = "a foreign key or a trigger leads there from a table that "
                                        "it empties, and no step of the reset loads them again",
                               .safe = "nothing was emptied",
                               .next = "`restate` the steps instead;\nor, if those rows may go, "
                                       "add `--force`"}
                        .Text());
  }
  return questions.status();
}

// The checks that need the warehouse's catalog and records.
absl::Status GuardReset(Invocation& invocation, const replay::Reset& reset, bool force) {
  WL_TRY(invocation.effects().GuardEnvironments(invocation.context(), invocation.warehouse(),
                                                &reset.steps));
  WL_TRY(GuardCascades(invocation, reset));
  WL_TRY(GuardBystanders(invocation, reset, force));
  WL_TRY(GuardForgottenRows(invocation, reset, force));
  return GuardOtherPlans(invocation, reset, force);
}

// Whether a reset is waiting that was asked for with `--force`.
bool WasForced(const Invocation& invocation) {
  return invocation.state().Of(replay::kResetId).receipt.parts != 0;
}

void WarnOfReset(const Invocation& invocation, const replay::Reset& reset) {
  for (const replay::Refusal& warning : reset.warnings) {
    log::Warning("{}", Warned(invocation.context().plan, invocation.state(), warning));
  }
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FilledTargets(Invocation& invocation,
                                                       const plan::Step& step) {
  const plan::Plan& plan = invocation.context().plan;
  const auto index = static_cast<int>(&step - plan.steps.data());
  WarehouseQuestions questions(invocation);
  std::vector<std::string> lines;
  for (const std::string& table : replay::TablesToFindEmpty(plan, invocation.state(), index)) {
    if (!questions.warehouse().holds_rows(table)) continue;
    lines.push_back(
        fmt::format("`{}` would load from its start into `{}`, which holds rows", step.id, table));
  }
  WL_TRY(questions.status());
  return lines;
}

absl::StatusOr<std::string> Reset(const Context& context, bool confirmed,
                                  const ResetOptions& options) {
  std::vector<std::string> arguments = options.steps;
  if (options.force) arguments.emplace_back("--force");
  const auto ask = [&](Invocation& invocation) -> Answer {
    // If everything is loaded again, a restored warehouse is no obstacle. Another one is.
    const absl::Status settled = invocation.Settle();
    if (!options.steps.empty() || DetailOf(settled, Detail::kCode) != kBehindCode) {
      WL_TRY(settled);
    } else {
      WL_TRY(invocation.Settle(context.plan.retry, [](const auto&) { return absl::OkStatus(); }));
    }
    WL_TRY(invocation.FollowRenames(true));
    WarehouseQuestions questions(invocation);
    const auto decided = replay::AskReset(context.plan, invocation.state(), questions.warehouse(),
                                          {options.steps, options.force}, invocation.tokens());
    WL_TRY(questions.status());
    WL_ASSIGN(const replay::Reset reset, invocation.Accept(decided));
    WL_TRY(GuardReset(invocation, reset, options.force || WasForced(invocation)));
    WarnOfReset(invocation, reset);
    for (const int step : reset.steps) {
      WL_ASSIGN(const std::string loss,
                LostByReset(context.plan, context.plan.steps[step], invocation.warehouse()));
      if (!loss.empty()) log::Warning("{}", loss);
    }
    WL_TRY(invocation.Amend(reset.amendment));
    return DescribeReset(context.plan, invocation.state(), reset, confirmed);
  };
  return Operate(context, "reset", !confirmed, ask, arguments);
}

absl::Status CarryOutReset(Invocation& invocation) {
  const Context& context = invocation.context();
  WarehouseQuestions questions(invocation);
  const auto decided = replay::CarryOutReset(context.plan, invocation.state(),
                                             questions.warehouse(), invocation.tokens());
  WL_TRY(questions.status());
  const absl::StatusOr<replay::Reset> reset = invocation.Accept(decided);
  const absl::Status allowed =
      reset.ok() ? GuardReset(invocation, *reset, WasForced(invocation)) : reset.status();
  if (!allowed.ok()) {
    return Reworded(allowed,
                    MessageOf(allowed) +
                        "\nThe reset was asked for earlier; `windlass forget reset` calls it off.");
  }
  WarnOfReset(invocation, *reset);
  log::Info("Resetting: emptying {}", TargetsOf(context.plan, invocation.state(), *reset));
  return invocation.Amend(
      reset->amendment,
      [&](database::Connection& warehouse) {
        WL_TRY(DropForgottenRows(invocation, *reset));
        return ResetTables(PlanOfReset(context.plan, *reset), warehouse);
      },
      reset->records);
}

}  // namespace windlass::engine
