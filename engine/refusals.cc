#include "engine/refusals.h"

#include <algorithm>

#include "engine/guard_wording.h"
#include "engine/messages.h"
#include "replay/amend.h"
#include "replay/view.h"

namespace windlass::engine {
namespace {

absl::Status NotRequeueable(const replay::State& state, const std::string& id) {
  const std::vector<replay::StepView> views = replay::Describe(state);
  const replay::StepStatus status = std::ranges::find(views, id, &replay::StepView::id)->status;
  return BadInput(fmt::format(
      "`{}` is {}; only a failed, interrupted or in-doubt step can be requeued{}", id,
      replay::Name(status),
      status == replay::StepStatus::Completed ? ". To run it again, see `windlass restate --help`"
                                              : ""));
}

absl::Status NothingLeft(const replay::State& state, const std::string& id) {
  const replay::Load* load = replay::LoadToFinish(state);
  return BadInput(fmt::format("`{}` has nothing left to do{}; `windlass status` shows what has", id,
                              load != nullptr ? fmt::format(" in load {}", load->number)
                                              : ", since no load is unfinished"));
}

Wording GuardWording(const plan::Plan& plan, const replay::State& state,
                     const replay::Refusal& refusal) {
  for (const auto describe : {StagingWording, RestateWording, ResetWording}) {
    if (std::optional<Wording> wording = describe(plan, state, refusal)) return *std::move(wording);
  }
  CheckFailed("a refusal has no wording", __FILE__, __LINE__);
}

}  // namespace

absl::Status Refused(const plan::Plan& plan, const replay::State& state,
                     const replay::Refusal& refusal) {
  using replay::Why;
  const std::string& step = refusal.step;
  switch (refusal.why) {
    case Why::kOtherWarehouse:
    case Why::kEmptyWarehouse:
      return OtherWarehouse(plan, refusal.why == Why::kOtherWarehouse);
    case Why::kRivalReceipts:
      return SeveralReceipts(state, refusal.steps);
    case Why::kPossibleRename:
      return PossibleRename({.steps = refusal.steps, .receipts = refusal.others});
    case Why::kNoSuchStep:
      return BadInput(
          fmt::format("there is no step `{}`; `windlass status` lists the steps", step));
    case Why::kAmbiguousStep:
      return BadInput(
          fmt::format("`{}` could be any of {}; give the whole id", step, Names(refusal.steps)));
    case Why::kNotRequeueable:
      return NotRequeueable(state, step);
    case Why::kInDoubt:
      return StepsInDoubt(state, refusal.steps);
    case Why::kOvertaken:
      return BadInput(fmt::format(
          "the steps no longer stand at the window of load {}, so what was done by hand may not "
          "be what `{}` lacks. Nothing was changed; undo it, then run `windlass requeue` and "
          "`windlass run`, which draws the steps level",
          state.load->number, step));
    case Why::kNothingLeft:
      return NothingLeft(state, step);
    case Why::kStillPlanned:
      return BadInput(fmt::format(
          "`{}` is still in the plan, and without its receipt it would load everything again; "
          "remove it from the plan first, or see `windlass restate --help`",
          step));
    case Why::kNoSuchReceipt:
      return BadInput(fmt::format(
          "`{}` names no single receipt without a step; {}", step,
          refusal.steps.empty() ? "there is none" : "these are " + Names(refusal.steps)));
    default:
      break;
  }
  Wording wording = GuardWording(plan, state, refusal);
  if (!wording.message.cause.empty()) {
    const replay::Load* load = state.unfinished();
    wording.message.safe =
        load != nullptr && load->state == replay::LoadStatus::Running
            ? "windlass has stopped before that; each step so far has committed whole"
            : "nothing was changed";
    if (const plan::Step* place = StepWithId(plan, step)) {
      wording.message.place = fmt::format("{}:{}", plan.file, place->line);
    }
  }
  return (wording.needs_operator ? NeedsOperator : BadInput)(wording.message.Text());
}

std::string Warned(const plan::Plan& plan, const replay::State& state,
                   const replay::Refusal& warning) {
  return GuardWording(plan, state, warning).message.Text();
}

}  // namespace windlass::engine
