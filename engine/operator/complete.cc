#include "cubes/notices.h"
#include "engine/actions.h"
#include "engine/guard_wording.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "engine/staged_rows.h"

namespace windlass::engine {
namespace {

// The records of the staging tables that the operator has filled in the step's place.
absl::StatusOr<replay::StagingRecords> StagedByHand(Invocation& invocation,
                                                    const replay::Amendment::Change& done,
                                                    bool force) {
  const plan::Plan& plan = invocation.context().plan;
  const replay::State& state = invocation.state();
  const replay::Staging staging(plan, state);
  const replay::Staged staged(staging, state, invocation.staging());
  const int step = staging.Find(done.step);
  // Work that was cut short has written its records already.
  if (step < 0 || state.Of(done.step).receipt.pending) return replay::StagingRecords();
  Remains remains = Remains::kNoRows;
  if (!force) {
    const std::optional<schemas::FailureT>& failure = state.Of(done.step).failure;
    const auto found = FindRemains(invocation.warehouse(), staged.TablesToRefill(step),
                                   failure ? failure->staged : "");
    if (!found.ok()) return Unreachable(plan.warehouse, found.status());
    remains = *found;
  }
  if (remains != Remains::kNoRows) {
    if (const auto refusal = staged.CheckRefilledByHand(step, remains == Remains::kOldRows)) {
      return Refused(plan, state, *refusal);
    }
  }
  replay::StagingRecords records = staged.RecordsAfter(step, done.receipt);
  // The operator's word stands, even for an empty table.
  for (auto& [id, record] : records) record.parts = replay::kFilledByHand;
  return records;
}

}  // namespace

absl::StatusOr<std::string> Complete(const Context& context, const std::string& step, bool force) {
  return Operate(context, "complete", false, [&](Invocation& invocation) -> Answer {
    WL_TRY(invocation.Settle());
    WL_TRY(invocation.FollowRenames(true));
    const replay::State& state = invocation.state();
    WL_ASSIGN(const replay::Amendment amendment,
              invocation.Accept(replay::Complete(state, step, invocation.tokens())));
    const replay::Amendment::Change& done = amendment.changes.front();
    WL_ASSIGN(const replay::StagingRecords records, StagedByHand(invocation, done, force));

    const plan::Step* planned = StepWithId(context.plan, done.step);
    loaders::ByHand by_hand{.load = done.receipt.load, .force = force};
    if (state.load) by_hand.since = std::max(state.load->started, state.Of(done.step).started);
    Answer noted = "";
    const auto note = [&](database::Connection& warehouse) {
      if (planned == nullptr) return absl::OkStatus();
      noted = NoteDoneByHand(context.plan, *planned, by_hand, warehouse);
      if (!noted.ok() || warehouse.witness() == nullptr ||
          planned->phase >= plan::Phase::kDimension) {
        return noted.status();
      }
      return cubes::NoteUntracedRewrites(context.plan, warehouse, invocation.effects().catalog(),
                                         state.EffectsOf(done.step), done.step);
    };
    const absl::Status amended = invocation.Amend(amendment, note, records);
    if (ExitCode(noted.status()) == 2) return noted;
    WL_TRY(amended);
    const Window window = done.receipt.window;
    return fmt::format("{}`{}` counts as done{}, unverified. `windlass run` carries on.\n", *noted,
                       done.step, window.empty() ? "" : " for " + FormatWindow(window));
  });
}

}  // namespace windlass::engine
