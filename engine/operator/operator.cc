#include "engine/operator/operator.h"

#include <algorithm>
#include <set>

#include "engine/messages.h"
#include "engine/operator/reset.h"
#include "replay/graph.h"
#include "replay/move.h"
#include "replay/view.h"

namespace windlass::engine {
namespace {

using replay::StepStatus;
using schemas::Action;

std::vector<std::string> IdsOf(const std::vector<replay::StepView>& views) {
  std::vector<std::string> ids;
  ids.reserve(views.size());
  for (const replay::StepView& view : views) ids.push_back(view.id);
  return ids;
}

bool NeedsRequeue(StepStatus status) {
  return status == StepStatus::Failed || status == StepStatus::Interrupted ||
         status == StepStatus::InDoubt;
}

// The load that `complete` and `discard` act on. A restate is never resumed by a run.
const replay::Load* LoadToFinish(const replay::State& state) {
  const replay::Load* load = state.unfinished();
  return load != nullptr && load->kind != replay::LoadKind::Restate ? load : nullptr;
}

// The tokens of the work outside a transaction that the journal shows as begun and not ended.
std::set<std::int64_t> TokensCutShort(const replay::State& state) {
  std::set<std::int64_t> tokens;
  for (const replay::StepState& step : state.steps) {
    if (step.work_ended) continue;
    if (step.receipt.pending) tokens.insert(step.receipt.token);
    if (step.proposed && step.proposed->pending) tokens.insert(step.proposed->token);
  }
  return tokens;
}

Receipt NoLongerPending(const replay::StepState& step, World& world) {
  Receipt receipt = replay::Moved(step, world.Random());
  receipt.pending = false;
  return receipt;
}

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

absl::StatusOr<std::string> ResolveStep(const std::string& name,
                                        const std::vector<std::string>& ids) {
  if (std::ranges::find(ids, name) != ids.end()) return name;
  std::vector<std::string> matches;
  std::ranges::copy_if(
      ids, std::back_inserter(matches),
      [suffix = "/" + name](const std::string& id) { return id.ends_with(suffix); });
  if (matches.size() == 1) return matches.front();
  if (matches.empty()) {
    return BadInput(fmt::format("there is no step `{}`; `windlass status` lists the steps", name));
  }
  return BadInput(fmt::format("`{}` could be any of {}; give the whole id", name, Names(matches)));
}

absl::StatusOr<std::string> Operate(
    const Context& context, const std::string& command, bool preview,
    const std::function<absl::StatusOr<std::string>(Invocation&)>& body) {
  std::string answer;
  WL_TRY(Invocation::With(context, command, preview, [&](Invocation& invocation) {
    WL_ASSIGN(answer, body(invocation));
    return absl::OkStatus();
  }));
  if (!preview || answer.starts_with("Nothing")) return answer;
  return fmt::format("{}Nothing was changed. To do it, run `windlass {} --yes`.\n", answer,
                     command);
}

absl::StatusOr<std::string> Requeue(const Context& context, const std::vector<std::string>& steps) {
  return Operate(
      context, "requeue", false, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        const std::set<std::int64_t> known = TokensCutShort(invocation.state());
        WL_TRY(invocation.Settle());
        const bool new_doubt = !std::ranges::includes(known, TokensCutShort(invocation.state()));
        WL_TRY(invocation.FollowRenames(false));
        const bool has_load = LoadToFinish(invocation.state()) != nullptr;
        const std::vector<replay::StepView> views = replay::Describe(invocation.state());
        std::vector<std::string> named;
        for (const std::string& name : steps) {
          WL_ASSIGN(named.emplace_back(), ResolveStep(name, IdsOf(views)));
        }
        replay::Amendment amendment{.action = Action::Requeue};
        for (const replay::StepView& view : views) {
          const bool is_named = std::ranges::find(named, view.id) != named.end();
          // Naming a step that is queued already is harmless: a killed requeue may be repeated.
          if (is_named && !NeedsRequeue(view.status) && view.status != StepStatus::Queued) {
            return BadInput(
                fmt::format("`{}` is {}; only a failed, interrupted or in-doubt step can be "
                            "requeued{}",
                            view.id, replay::Name(view.status),
                            view.status == StepStatus::Completed
                                ? ". To run it again, see `windlass restate --help`"
                                : ""));
          }
          if (!NeedsRequeue(view.status) || (!named.empty() && !is_named)) continue;
          if (!has_load && view.status != StepStatus::InDoubt) continue;
          amendment.steps.push_back(view.id);
          if (view.status == StepStatus::InDoubt) {
            // Settling has only now cast the doubt, so the operator cannot have looked into it.
            if (!is_named && new_doubt) return StepsInDoubt(invocation.state(), {view.id});
            amendment.changes.push_back({view.id, NoLongerPending(*view.state, context.world)});
          }
        }
        if (!has_load && amendment.steps.empty()) return "Nothing to requeue.\n";
        const std::string queued = amendment.steps.empty() ? "the load" : Names(amendment.steps);
        WL_TRY(invocation.Amend(std::move(amendment)));
        return fmt::format("Queued {}, and what waits behind. `windlass run` carries on.\n",
                           queued);
      });
}

absl::StatusOr<std::string> Complete(const Context& context, const std::string& step) {
  return Operate(
      context, "complete", false, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        WL_TRY(invocation.Settle());
        WL_TRY(invocation.FollowRenames(true));
        const replay::State& state = invocation.state();
        WL_ASSIGN(const std::string id, ResolveStep(step, IdsOf(replay::Describe(state))));
        const replay::Graph graph(state);
        const replay::Node& node = *std::ranges::find(graph.nodes(), id, &replay::Node::id);
        const replay::Planned& planned = graph.PlannedOf(node);
        const replay::StepState& own = state.Of(id);
        const replay::Load* load = LoadToFinish(state);

        Receipt begun;
        if (own.receipt.pending) {
          begun = replay::Moved(own, context.world.Random());
        } else if (load != nullptr && graph.IsDue(state, node)) {
          if (state.overtaken) {
            return BadInput(fmt::format(
                "the steps no longer stand at the window of load {}, so what was done by hand may "
                "not "
                "be what `{}` lacks. Nothing was changed; undo it, then run `windlass requeue` and "
                "`windlass run`, which draws the steps level",
                load->number, id));
          }
          begun = replay::Begun(own, *load, graph.WindowOf(state, node), context.world.Random());
        } else if (planned.kind == replay::StepKind::Setup &&
                   own.receipt.digest != planned.digest) {
          begun = replay::Begun(own, {}, {}, context.world.Random());
        } else {
          return BadInput(
              fmt::format("`{}` has nothing left to do{}; `windlass status` shows what has", id,
                          load != nullptr ? fmt::format(" in load {}", load->number)
                                          : ", since no load is unfinished"));
        }
        Receipt done = replay::Finished(begun, planned);
        done.parts = own.receipt.parts;
        done.note = own.receipt.note;
        WL_TRY(
            invocation.Amend({.action = Action::Complete, .steps = {id}, .changes = {{id, done}}}));
        return fmt::format("`{}` counts as done{}, unverified. `windlass run` carries on.\n", id,
                           done.window.empty() ? "" : " for " + FormatWindow(done.window));
      });
}

absl::StatusOr<std::string> Discard(const Context& context, bool confirmed) {
  return Operate(
      context, "discard", !confirmed, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        WL_TRY(invocation.Settle());
        WL_TRY(invocation.FollowRenames(true));
        const replay::State& state = invocation.state();
        const replay::Load* load = LoadToFinish(state);
        if (load == nullptr) return "Nothing to discard: no load is unfinished.\n";
        std::string answer =
            fmt::format("{} load {} {}.\n", confirmed ? "Discarded" : "Would discard", load->number,
                        FormatWindow({load->window_begin, load->window_end}));
        const replay::Graph graph(state);
        replay::Amendment amendment{.action = Action::Discard};
        for (const replay::Node& node : graph.nodes()) {
          const replay::StepState& own = state.Of(node.id);
          if (!graph.IsDue(state, node)) continue;
          if (const Window window = graph.WindowOf(state, node); !window.empty()) {
            amendment.steps.push_back(node.id);
            amendment.changes.push_back(
                {node.id, replay::Skipped(own, *load, window, context.world.Random())});
            answer += fmt::format("  {} skips {}{}\n", node.id, FormatWindow(window),
                                  own.receipt.pending ? ", of which it may have done some" : "");
          } else if (own.receipt.pending) {
            amendment.changes.push_back({node.id, NoLongerPending(own, context.world)});
            answer += fmt::format("  {} was cut short, and runs again in the next load\n", node.id);
          }
        }
        if (!amendment.steps.empty()) {
          answer += "`windlass coverage` shows such gaps until `windlass restate` fills them.\n";
        }
        WL_TRY(invocation.Amend(std::move(amendment)));
        return answer;
      });
}

absl::StatusOr<std::string> Forget(const Context& context, const std::string& step) {
  return Operate(
      context, "forget", false, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        WL_TRY(invocation.Settle());
        WL_TRY(invocation.FollowRenames(false));
        const replay::State& state = invocation.state();
        const std::vector<std::string> planned = IdsOf(replay::Describe(state));
        const replay::Unmatched unmatched = replay::FindUnmatched(context.plan, state);
        std::vector<std::string> gone = unmatched.receipts;
        gone.insert(gone.end(), unmatched.reports.begin(), unmatched.reports.end());
        for (const std::string& rival : replay::RivalReceipts(context.plan, state)) {
          if (std::ranges::count(gone, rival) == 0) gone.push_back(rival);
        }
        if (state.Of(replay::kResetId).receipt.exists()) gone.emplace_back(replay::kResetId);
        const absl::StatusOr<std::string> id = ResolveStep(step, gone);
        if (!id.ok() && ResolveStep(step, planned).ok()) {
          return BadInput(fmt::format(
              "`{}` is still in the plan, and without its receipt it would load everything again; "
              "remove it from the plan first, or see `windlass restate --help`",
              step));
        }
        if (!id.ok()) {
          return BadInput(fmt::format("`{}` names no single receipt without a step; {}", step,
                                      gone.empty() ? "there is none" : "these are " + Names(gone)));
        }
        WL_TRY(WarnOfForgetting(invocation, *id, unmatched.steps));
        replay::Amendment amendment{.action = Action::Forget, .steps = {*id}};
        for (const replay::StepState& own : state.steps) {
          const bool partition = replay::IsCubeDefinition(*id) && own.id.starts_with(*id + "/");
          if (own.receipt.exists() && (own.id == *id || partition))
            amendment.changes.push_back({own.id});
        }
        WL_TRY(invocation.Amend(std::move(amendment), [&](database::Connection& warehouse) {
          return context.world.Forget(context.plan, *id, warehouse);
        }));
        if (*id == replay::kResetId) return "The reset is called off.\n";
        return fmt::format("Forgot `{}`{}.\n", *id,
                           replay::IsReport(*id) ? ", and dropped what windlass made for it"
                                                 : "; the rows that it loaded stay");
      });
}

}  // namespace windlass::engine
