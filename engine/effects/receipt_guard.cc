#include "engine/effects/receipt_guard.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <functional>

#include "engine/actions.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "replay/clears.h"
#include "replay/reset.h"

namespace windlass::engine {
namespace {

// An earlier version left no records, but it did leave the head of its journal.
absl::StatusOr<bool> HasOnlyHeads(Invocation& invocation) {
  const replay::State& state = invocation.state();
  const auto known = [](const replay::StepState& step) {
    return step.highest_counter > 0 && step.id != replay::kResetId;
  };
  if (invocation.effects().has_records() || std::ranges::any_of(state.steps, known)) return false;
  WL_ASSIGN(const database::Receipts found, invocation.warehouse().receipts().Read(false));
  return std::ranges::any_of(
      found.heads, [&state](const auto& head) { return head.first != state.binding.journal; });
}

// The tables that hold rows, and to which the step would add what it has loaded before.
absl::StatusOr<std::vector<std::string>> TablesAtRisk(Invocation& invocation, int step) {
  const replay::State& state = invocation.state();
  const replay::Staging staging(invocation.context().plan, state);
  WarehouseQuestions questions(invocation);
  std::vector<std::string> tables = replay::TablesThatDouble(staging, state, step);
  std::erase_if(tables, std::not_fn(questions.warehouse().holds_rows));
  WL_TRY(questions.status());
  return tables;
}

absl::Status GuardForgotten(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const plan::Step& step = plan.steps[i];
    const EffectsRecord& record = invocation.effects().steps()[i].record;
    if (!step.enabled || !record.forgotten || invocation.state().Of(step.id).receipt.exists() ||
        ParseTime(record.digest) <= step.start) {
      continue;
    }
    WL_ASSIGN(std::vector<std::string> tables, TablesAtRisk(invocation, i));
    std::erase_if(tables, [&](const auto& table) { return !record.identities.contains(table); });
    if (tables.empty()) continue;
    return NeedsOperator(Diagnostic{
        .headline =
            fmt::format("`{}` was forgotten, and would load its rows a second time", step.id),
        .place = fmt::format("{}:{}", plan.file, step.line),
        .cause = fmt::format("it had loaded {} up to {}", Names(tables), record.digest),
        .safe = "nothing was loaded",
        .next = fmt::format("give it the line `start = {}`, to go on from there;\n"
                            "or `{}` to empty its tables and load them again;\n"
                            "or delete its old rows, and run `{}`",
                            record.digest, HintWithSteps("reset", {step.id}, true),
                            HintWithSteps("accept", {step.id, "--force"}, false))}
                             .Text());
  }
  return absl::OkStatus();
}

// Whether the plan itself takes rows out of the table, and a step that has loaded reads it.
bool HasPassedRowsOn(const Invocation& invocation, const std::string& table) {
  bool drained = false;
  bool read = false;
  for (const plan::Step& step : invocation.context().plan.steps) {
    const Uses uses = invocation.state().EffectsOf(step.id).Of(table);
    drained = drained || (uses & use::kEmpty) != 0 ||
              (uses & (use::kDelete | use::kAdds)) == use::kDelete;
    read = read || ((uses & use::kRead) != 0 && invocation.state().Of(step.id).receipt.watermark);
  }
  return drained && read;
}

}  // namespace

absl::Status GuardReceipts(Invocation& invocation) {
  if (invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  EffectsKeeper& keeper = invocation.effects();
  WL_TRY(GuardForgotten(invocation));
  WL_ASSIGN(const bool only_heads, HasOnlyHeads(invocation));
  std::vector<std::string> lost;
  std::set<std::string> full;
  bool unknown = false;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    const EffectsKeeper::Step& own = keeper.steps()[i];
    if (!step.enabled || !step.has_watermark() || !(only_heads || own.record.ran()) ||
        own.record.forgotten || invocation.state().Of(step.id).receipt.exists()) {
      continue;
    }
    lost.push_back(step.id);
    unknown = unknown || (own.best.writes_unknown && !only_heads);
    for (const std::string& table : own.best.With(use::kAdds | use::kUpdate)) {
      if ((own.best.Of(table) & use::kView) != 0) continue;  // its tables are listed too
      WL_ASSIGN(const bool holds, keeper.HoldsRows(invocation.warehouse(), table));
      if (holds) full.insert(table);
    }
  }
  // Into empty tables, loading from the start is right.
  if (full.empty() && !unknown) return absl::OkStatus();
  // Another host may have begun to load since the receipts were read. A step's first move finds
  // that.
  WL_ASSIGN(const database::Receipts now, invocation.warehouse().receipts().Read(false));
  std::erase_if(lost, [&now](const std::string& id) { return now.by_step.contains(id); });
  if (lost.empty() || (only_heads && !now.by_step.empty())) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline = fmt::format("the warehouse has lost the receipts of {}", Names(lost)),
      .cause = fmt::format(
          "it shows that the plan has loaded before, and nothing says how far; loading from "
          "the start would {}",
          full.empty() ? "do that work again"
                       : "add to the rows in " + Names({full.begin(), full.end()})),
      .safe = "nothing was loaded",
      .next =
          fmt::format("restore `windlass_receipts` from a backup;\nor `windlass reset --yes` to "
                      "empty the tables and load them again;\nor `{}` to load from the start "
                      "into the tables as they are, which is right for steps with `key`",
                      HintWithSteps("accept", lost, false))}
                           .Text());
}

absl::Status ForgetLostInput(Invocation& invocation, int index) {
  const plan::Plan& plan = invocation.context().plan;
  const plan::Step& step = plan.steps[index];
  if (invocation.recorder().previewing() || !RecordsItsInput(step) ||
      invocation.state().Of(step.id).receipt.exists()) {
    return absl::OkStatus();
  }
  database::Connection& warehouse = invocation.warehouse();
  const Effects& effects = invocation.effects().steps()[index].best;
  for (const std::string& table : effects.With(use::kAdds)) {
    if (HasPassedRowsOn(invocation, table)) return absl::OkStatus();
    WL_ASSIGN(const bool holds, invocation.effects().MayHoldRows(warehouse, table));
    if (holds) return absl::OkStatus();
  }
  const absl::Cleanup roll_back = [&warehouse] { warehouse.Rollback(); };
  WL_TRY(warehouse.Begin(database::Durability::kLater));
  WL_TRY(ForgetInput(plan, step, warehouse));
  // Another host's records commit with its receipt. So if those were dropped, this sees that.
  WL_ASSIGN(const std::int64_t token, warehouse.receipts().TokenOf(step.id));
  return token == 0 ? warehouse.Commit() : absl::OkStatus();
}

absl::Status GuardAccepting(Invocation& invocation, const std::set<std::string>& accepted) {
  if (invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  WL_ASSIGN(const bool only_heads, HasOnlyHeads(invocation));
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const plan::Step& step = plan.steps[i];
    if (!accepted.contains(step.id) || invocation.state().Of(step.id).receipt.exists() ||
        !(only_heads || invocation.effects().steps()[i].record.ran())) {
      continue;
    }
    WL_ASSIGN(const std::vector<std::string> tables, TablesAtRisk(invocation, i));
    if (tables.empty() && !replay::WritesUnnamedTables(invocation.state(), step)) continue;
    return BadInput(Diagnostic{
        .headline = fmt::format("`{}` would load its rows a second time", step.id),
        .place = fmt::format("{}:{}", plan.file, step.line),
        .cause = fmt::format("it has no receipt, so it loads from its start, and {}",
                             tables.empty() ? "nothing shows what it writes"
                                            : "it adds to the rows in " + Names(tables)),
        .safe = "nothing was changed",
        .next = fmt::format("`{}` empties its tables and loads them again;\nor, if they hold none "
                            "of its rows from its `start` on, add `--force`",
                            HintWithSteps("reset", {step.id}, true))}
                        .Text());
  }
  return absl::OkStatus();
}

}  // namespace windlass::engine
