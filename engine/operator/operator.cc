#include "engine/operator/operator.h"

#include <set>

#include "base/hint.h"
#include "engine/actions.h"
#include "engine/messages.h"
#include "engine/operator/forgotten.h"
#include "engine/operator/mirrors.h"
#include "engine/operator/reset.h"
#include "loaders/upkeep.h"
#include "replay/amend.h"
#include "replay/graph.h"

namespace windlass::engine {
namespace {

// What forgetting the receipt of `id` costs: its gaps, and the rename guard for `new_steps`.
absl::Status WarnOfForgetting(Invocation& invocation, const std::string& id,
                              const std::vector<std::string>& new_steps) {
  const Receipt receipt = invocation.state().Of(id).receipt;
  if (!receipt.watermark) return absl::OkStatus();
  for (const Window gap : receipt.gaps) {
    log::Warning("`{}` never loaded {}, which `coverage` will no longer show", id,
                 FormatWindow(gap));
  }
  const std::set<std::string> is_new(new_steps.begin(), new_steps.end());
  for (const plan::Step& step : invocation.context().plan.steps) {
    if (!step.has_watermark() || !is_new.contains(step.id)) continue;
    WL_ASSIGN(const std::vector<std::string> lines, FilledTargets(invocation, step));
    for (const std::string& line : lines) {
      log::Warning("{}; delete any that it would load again before the next run", line);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Answer Operate(const Context& context, const std::string& command, bool preview,
               const std::function<Answer(Invocation&)>& body,
               const std::vector<std::string>& arguments) {
  std::string answer;
  bool amended = false;
  WL_TRY(Invocation::With(context, command, preview, [&](Invocation& invocation) {
    WL_ASSIGN(answer, body(invocation));
    amended = invocation.amended();
    return absl::OkStatus();
  }));
  if (!preview || !amended) return answer;
  std::vector<std::string> words = {command};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.emplace_back("--yes");
  return fmt::format("{}Nothing was changed. To do it, run `{}`.\n", answer, Hint(words));
}

bool WarehouseQuestions::HoldsRows(const std::string& table) {
  const auto [answer, is_new] = answers_.try_emplace(table, true);
  if (!is_new || !status_.ok()) return answer->second;
  const absl::StatusOr<bool> holds = loaders::HoldsRows(table, invocation_.warehouse());
  if (holds.ok() || absl::IsNotFound(holds.status())) {
    answer->second = holds.value_or(false);
  } else if (!invocation_.warehouse().alive() || absl::IsCancelled(holds.status())) {
    status_ = Unreachable(invocation_.context().plan.warehouse, holds.status());
  }
  // A table that this user may not read counts as holding rows.
  return answer->second;
}

absl::StatusOr<std::string> Requeue(const Context& context, const std::vector<std::string>& steps) {
  return Operate(context, "requeue", false, [&](Invocation& invocation) -> Answer {
    const replay::State& state = invocation.state();
    const std::set<std::int64_t> known_doubts = replay::TokensCutShort(state);
    WL_TRY(invocation.Settle());
    WL_TRY(invocation.FollowRenames(false));
    WL_ASSIGN(const auto amendment,
              invocation.Accept(replay::Requeue(state, steps, known_doubts, invocation.tokens())));
    if (!amendment) return "Nothing to requeue.\n";
    WL_TRY(invocation.Amend(*amendment));
    return fmt::format("Queued {}, and what waits behind. `windlass run` carries on.\n",
                       amendment->steps.empty() ? "the load" : Names(amendment->steps));
  });
}

absl::StatusOr<std::string> Discard(const Context& context, bool confirmed) {
  return Operate(context, "discard", !confirmed, [&](Invocation& invocation) -> Answer {
    WL_TRY(invocation.Settle());
    WL_TRY(invocation.FollowRenames(true));
    const replay::State& state = invocation.state();
    const auto amendment = replay::Discard(state, invocation.tokens());
    if (!amendment) return "Nothing to discard: no load is unfinished.\n";
    std::string answer = fmt::format(
        "{} {}.\n", confirmed ? "Discarded" : "Would discard",
        replay::LoadToFinish(state) == nullptr
            ? "the windows of the failed steps"
            : fmt::format("load {} {}", state.load->number,
                          FormatWindow({state.load->window_begin, state.load->window_end})));
    for (const replay::Amendment::Change& change : amendment->changes) {
      const Receipt& before = state.Of(change.step).receipt;
      const replay::Planned* planned = replay::FindPlanned(*state.outline, change.step);
      if (planned != nullptr && planned->every_run &&
          change.receipt.watermark != before.watermark) {
        answer += fmt::format("  {} moves past {}, and its next run brings all changes\n",
                              change.step, FormatWindow(change.receipt.window));
        continue;
      }
      answer +=
          change.receipt.watermark == before.watermark
              ? fmt::format("  {} was cut short, and runs again in the next load\n", change.step)
              : fmt::format("  {} skips {}{}\n", change.step, FormatWindow(change.receipt.window),
                            before.pending ? ", of which it may have done some" : "");
    }
    for (const std::string& id : replay::LeftWithoutRows(state, *amendment)) {
      answer += fmt::format("  {} skips nothing, and will load that time without their rows\n", id);
    }
    if (!amendment->steps.empty()) {
      answer += "`windlass coverage` shows such gaps until `windlass restate` fills them.\n";
    }
    WL_TRY(invocation.Amend(*amendment));
    return answer;
  });
}

absl::StatusOr<std::string> Forget(const Context& context, const std::string& step,
                                   bool confirmed) {
  return Operate(context, "forget", false, [&](Invocation& invocation) -> Answer {
    WL_TRY(invocation.Settle());
    WL_TRY(invocation.FollowRenames(false));
    const replay::State& state = invocation.state();
    WL_ASSIGN(const replay::Amendment amendment,
              invocation.Accept(replay::Forget(context.plan, state, step)));
    const std::string& id = amendment.steps.front();
    WL_ASSIGN(const bool mirror, IsMirror(invocation, id));
    if (!confirmed && (mirror || !state.Of(id).receipt.position.empty())) {
      return fmt::format(
          "Would forget `{}`, and drop {}.\nNothing was changed. To do it, run `{}`.\n", id,
          mirror ? "its slot and its publication, if it has any; its tables stay"
                 : "what windlass made for it",
          Hint({"forget", id, "--yes"}));
    }
    WL_ASSIGN(const std::string dropped, mirror ? ForgetMirror(invocation, id) : Answer(""));
    WL_TRY(WarnOfForgetting(invocation, id, replay::FindUnmatched(context.plan, state).steps));
    const replay::StagingRecords records = replay::RecordsAfterForgetting(invocation.staging(), id);
    const std::optional<EffectsRecord> left =
        mirror ? std::nullopt : RecordOfForgotten(invocation, id);
    const auto forget = [&](database::Connection& warehouse) {
      WL_TRY(ForgetRecords(context.plan, id, warehouse));
      if (!left) return absl::OkStatus();
      const StepRecord row(id, &*left);
      return WriteEffectsRecords(warehouse, context.plan.name, {&row, 1});
    };
    WL_TRY(invocation.Amend(amendment, forget, records));
    if (id == replay::kResetId) return "The reset is called off.\n";
    const replay::Identity identity = replay::Identify(*state.outline, id);
    return fmt::format("Forgot `{}`{}.\n{}", id,
                       identity.report() || identity.model
                           ? ", and dropped what windlass made for it"
                           : "; the rows that it loaded stay",
                       dropped);
  });
}

}  // namespace windlass::engine
