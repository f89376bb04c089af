#include <absl/strings/str_join.h>

#include "engine/messages.h"
#include "engine/operator/mirrors.h"
#include "engine/operator/operator.h"
#include "engine/operator/reset.h"
#include "engine/operator/rewound_rows.h"
#include "replay/reset.h"

namespace windlass::engine {
namespace {

using schemas::Verdict;

// Reads every snapshot and event: a run starts from the newest snapshot alone.
absl::Status ReadWholeJournal(const Context& context, bool confirmed) {
  WL_ASSIGN(const auto recorder, confirmed ? Recorder::Open(context, "reconcile")
                                           : Recorder::Preview(context, "reconcile"));
  const journal::Journal& journal = recorder->journal();
  WL_TRY(journal.Snapshots().status());
  return journal.Read(journal.first(), journal.last(),
                      [](const schemas::Event&) { return absl::OkStatus(); });
}

// A step that goes back to its start must find its targets empty, or their rows would be doubled.
absl::Status CheckTargetsEmpty(Invocation& invocation,
                               const std::vector<replay::Finding>& findings) {
  const plan::Plan& plan = invocation.context().plan;
  std::vector<std::string> filled;
  for (const int step : replay::RewoundToStart(plan, invocation.state(), findings)) {
    WL_ASSIGN(const std::vector<std::string> lines, FilledTargets(invocation, plan.steps[step]));
    filled.insert(filled.end(), lines.begin(), lines.end());
    if (!replay::WritesUnnamedTables(invocation.state(), plan.steps[step])) continue;
    filled.push_back(fmt::format(
        "`{}` would load from its start into unknown tables; give it the line `targets = "
        "[\"table\", …]`, or `targets = []` if it writes none",
        plan.steps[step].id));
  }
  if (filled.empty()) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline = "receipts are missing, so nothing says which rows are already loaded",
      .cause = absl::StrJoin(filled, "\n"),
      .safe = "nothing was changed",
      .next = "restore `windlass_receipts` with the data; or empty those tables and run `windlass "
              "reconcile --yes`;\nor, if all the rows left in them are other steps', add `--force`"}
                           .Text());
}

// Their records would otherwise stop the next run, as those of steps whose receipts are lost.
absl::Status LetStartAgain(Invocation& invocation, const std::vector<int>& steps) {
  if (steps.empty() || invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  for (const int step : steps) invocation.effects().Update(step);
  absl::Status saved = invocation.effects().Save(invocation.warehouse());
  if (saved.ok()) saved = invocation.Flush();
  if (saved.ok() || IsJournalFailure(saved)) return saved;
  return Unreachable(invocation.context().plan.warehouse, saved);
}

std::string FindingLine(const replay::State& state, const replay::Finding& finding) {
  const std::string ours = Position(state.Of(finding.step).receipt);
  switch (finding.verdict) {
    case Verdict::Committed:
      return "its last attempt committed";
    case Verdict::NotCommitted:
      return "its last attempt did not commit";
    case Verdict::Adopted:
      return fmt::format("adopt the receipt {}", Position(finding.found));
    default:
      if (LacksAmendment(state.Of(finding.step).receipt, finding.found)) {
        return "go back to before a `restate` or another operator's command; no run repeats it";
      }
      return fmt::format(
          "rewind from the journal's receipt {} to {}", ours,
          finding.found.exists() ? "the warehouse's " + Position(finding.found) : "the start");
  }
}

}  // namespace

absl::StatusOr<std::string> Reconcile(const Context& context, bool confirmed, bool force) {
  std::string answer;
  if (const absl::Status read = ReadWholeJournal(context, confirmed); absl::IsDataLoss(read)) {
    if (!confirmed) {
      return fmt::format(
          "The journal in {} is damaged. Would set it aside, keep what is readable, and go on from "
          "the receipts.\nNothing was changed. To do it, run `windlass reconcile --yes`.\n",
          context.plan.state);
    }
    WL_ASSIGN(const auto lock, context.world.LockFolder(context.plan.state, "reconcile"));
    WL_ASSIGN(answer, context.world.SetAside(context.plan.state));
    answer += '\n';
  } else if (!read.ok()) {
    return read;
  }
  return Operate(
      context, "reconcile", !confirmed, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        const std::string bound = invocation.state().binding.warehouse;
        std::string lines;
        std::vector<int> restarted;
        WL_TRY(invocation.Settle(
            context.plan.retry, [&](const std::vector<replay::Finding>& findings) {
              for (const replay::Finding& finding : findings) {
                lines += fmt::format("  {}: {}\n", finding.step,
                                     FindingLine(invocation.state(), finding));
              }
              restarted = replay::RewoundToStart(context.plan, invocation.state(), findings);
              if (force) return absl::OkStatus();
              WL_TRY(CheckTargetsEmpty(invocation, findings));
              return GuardRewoundRows(invocation, findings);
            }));
        WL_TRY(LetStartAgain(invocation, restarted));
        if (!bound.empty() && bound != invocation.state().binding.warehouse) {
          lines += "  the journal now belongs to this warehouse\n";
        }
        replay::Amendment amendment{.action = schemas::Action::Reconcile, .note = answer};
        AcceptOtherSources(invocation, amendment, lines);
        if (answer.empty() && lines.empty())
          return "Nothing to reconcile: journal and receipts agree.\n";
        WL_TRY(invocation.Amend(amendment));
        return fmt::format(
            "{}{}:\n{}The next run loads on from there.\n", answer,
            confirmed ? "Reconciled with the receipts" : "Would reconcile with the receipts",
            lines);
      });
}

}  // namespace windlass::engine
