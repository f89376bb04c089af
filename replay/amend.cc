#include "replay/amend.h"

#include <algorithm>
#include <map>
#include <utility>

#include "replay/dependencies.h"
#include "replay/flow.h"
#include "replay/graph.h"
#include "replay/move.h"
#include "replay/settle.h"
#include "replay/view.h"
#include "replay/window.h"

namespace windlass::replay {
namespace {

bool NeedsRequeue(StepStatus status) {
  return status == StepStatus::Failed || status == StepStatus::Interrupted ||
         status == StepStatus::InDoubt;
}

Receipt NoLongerPending(const StepState& step, std::int64_t token) {
  Receipt receipt = Moved(step, token);
  receipt.pending = false;
  return receipt;
}

// The window that the step failed to load in a load that was closed without it.
std::optional<Window> OwedWindow(const Planned& planned, const StepState& step) {
  const Window window{WatermarkOf(planned, step), step.tried_to};
  if (!planned.enabled || step.tried_to == 0 || window.empty()) return std::nullopt;
  return window;
}

void AddSkip(const Planned& planned, const StepState& own, const Load& load, Window window,
             std::int64_t token, Amendment& amendment) {
  amendment.steps.push_back(planned.id);
  amendment.changes.push_back({planned.id, Skipped(own, load, window, token)});
  if (planned.every_run || planned.timeless)
    amendment.changes.back().receipt.gaps = own.receipt.gaps;
}

// Between loads: the failed steps skip their windows, and so do the steps that stand just behind
// them, as in a load that is discarded.
std::optional<Amendment> DiscardOwedWindows(const State& state, const DrawToken& token) {
  const Graph graph(state);
  const std::vector<Node>& nodes = graph.nodes();
  std::map<std::pair<Time, Time>, std::vector<int>> owing;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    const Planned& planned = graph.PlannedOf(nodes[i]);
    const StepState& own = state.Of(nodes[i].id);
    const std::optional<Window> owed = OwedWindow(planned, own);
    if (owed && (own.failing_since != 0 || IsInDoubt(planned, own)))
      owing[{owed->begin, owed->end}].push_back(i);
  }
  if (owing.empty()) return std::nullopt;
  const Dependencies dependencies(state, graph, {.changes_in_order = false});
  Amendment amendment{.action = schemas::Action::Discard};
  std::vector<bool> skips(nodes.size());
  for (const auto& [bounds, failed] : owing) {
    std::vector<bool> marked(nodes.size());
    for (const int node : failed) marked[node] = true;
    const std::vector<bool> downstream = dependencies.WithDownstream(marked);
    const Load load{.number = state.Of(nodes[failed.front()].id).load};
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Planned& planned = graph.PlannedOf(nodes[i]);
      const StepState& own = state.Of(nodes[i].id);
      const bool follows = downstream[i] && planned.kind == StepKind::Windowed &&
                           !planned.timeless && !own.receipt.pending && !OwedWindow(planned, own) &&
                           WatermarkOf(planned, own) == bounds.first &&
                           LastBoundary(planned, bounds.second) == bounds.second;
      if (skips[i] || (!marked[i] && !follows)) continue;
      skips[i] = true;
      AddSkip(planned, own, load, {bounds.first, bounds.second}, token(), amendment);
    }
  }
  return amendment;
}

}  // namespace

OrRefusal<std::string> ResolveStep(const std::string& name, const std::vector<std::string>& ids) {
  if (std::ranges::find(ids, name) != ids.end()) return name;
  std::vector<std::string> matches;
  std::ranges::copy_if(
      ids, std::back_inserter(matches),
      [suffix = "/" + name](const std::string& id) { return id.ends_with(suffix); });
  if (matches.size() == 1) return matches.front();
  if (matches.empty()) return Refusal{.why = Why::kNoSuchStep, .step = name};
  return Refusal{.why = Why::kAmbiguousStep, .step = name, .steps = std::move(matches)};
}

OrRefusal<std::vector<int>> ResolveSteps(const State& state,
                                         const std::vector<std::string>& names) {
  const std::vector<std::string> ids = IdsOf(state.outline->steps);
  std::vector<int> steps;
  std::vector<bool> named(ids.size());
  for (const std::string& name : names) {
    const OrRefusal<std::string> id = ResolveStep(name, ids);
    if (const auto* refusal = std::get_if<Refusal>(&id)) return *refusal;
    const auto index = std::ranges::find(ids, std::get<std::string>(id)) - ids.begin();
    if (!named[index]) steps.push_back(static_cast<int>(index));
    named[index] = true;
  }
  return steps;
}

const Load* LoadToFinish(const State& state) {
  const Load* load = state.unfinished();
  return load != nullptr && load->kind != LoadKind::Restate ? load : nullptr;
}

std::set<std::int64_t> TokensCutShort(const State& state) {
  std::set<std::int64_t> tokens;
  for (const StepState& step : state.steps) {
    if (step.work_ended) continue;
    if (step.receipt.pending) tokens.insert(step.receipt.token);
    if (step.proposed && step.proposed->pending) tokens.insert(step.proposed->token);
  }
  return tokens;
}

OrRefusal<std::optional<Amendment>> Requeue(const State& state,
                                            const std::vector<std::string>& names,
                                            const std::set<std::int64_t>& known_doubts,
                                            const DrawToken& token) {
  const bool new_doubt = !std::ranges::includes(known_doubts, TokensCutShort(state));
  const bool has_load = LoadToFinish(state) != nullptr;
  const std::vector<StepView> views = Describe(state);
  const std::vector<std::string> ids = IdsOf(views);
  std::set<std::string> named;
  for (const std::string& name : names) {
    const OrRefusal<std::string> id = ResolveStep(name, ids);
    if (const auto* refusal = std::get_if<Refusal>(&id)) return *refusal;
    named.insert(std::get<std::string>(id));
  }
  Amendment amendment{.action = schemas::Action::Requeue};
  for (const StepView& view : views) {
    const bool is_named = named.contains(view.id);
    // Naming a step that is queued already is harmless: a killed requeue may be repeated.
    // So is naming one that looked interrupted until its receipt showed that it had committed.
    const bool committed = view.status == StepStatus::Completed && has_load &&
                           state.load->state == LoadStatus::Interrupted && view.attempts > 0;
    if (is_named && !NeedsRequeue(view.status) && view.status != StepStatus::Queued && !committed) {
      return Refusal{.why = Why::kNotRequeueable, .step = view.id};
    }
    if (!NeedsRequeue(view.status) || (!named.empty() && !is_named)) continue;
    if (!has_load && view.status != StepStatus::InDoubt && view.state->failing_since == 0) continue;
    amendment.steps.push_back(view.id);
    if (view.status != StepStatus::InDoubt) continue;
    if (!is_named && new_doubt) return Refusal{.why = Why::kInDoubt, .steps = {view.id}};
    amendment.changes.push_back({view.id, NoLongerPending(*view.state, token())});
  }
  if (!has_load && amendment.steps.empty()) return std::nullopt;
  return amendment;
}

OrRefusal<Amendment> Complete(const State& state, const std::string& name, const DrawToken& token) {
  const Graph graph(state);
  const OrRefusal<std::string> resolved = ResolveStep(name, IdsOf(graph.nodes()));
  if (const auto* refusal = std::get_if<Refusal>(&resolved)) return *refusal;
  const auto& id = std::get<std::string>(resolved);
  const Node& node = *std::ranges::find(graph.nodes(), id, &Node::id);
  const Planned& planned = graph.PlannedOf(node);
  const StepState& own = state.Of(id);
  const Load* load = LoadToFinish(state);

  Receipt begun;
  if (own.receipt.pending) {
    begun = Moved(own, token());
  } else if (load != nullptr && graph.IsDue(state, node)) {
    if (state.overtaken) return Refusal{.why = Why::kOvertaken, .step = id};
    begun = Begun(own, *load, graph.WindowOf(state, node), token());
  } else if (graph.IsFailing(state, node) &&
             (OwedWindow(planned, own) || graph.IsOutdated(state, node))) {
    begun = Begun(own, {.number = own.load}, OwedWindow(planned, own).value_or(Window()), token());
  } else if (planned.kind == StepKind::Setup && own.receipt.digest != planned.digest) {
    begun = Begun(own, {}, {}, token());
  } else {
    return Refusal{.why = Why::kNothingLeft, .step = id};
  }
  Receipt done = Finished(begun, planned);
  done.parts = own.receipt.parts;
  done.note = own.receipt.note;
  return Amendment{.action = schemas::Action::Complete, .steps = {id}, .changes = {{id, done}}};
}

std::optional<Amendment> Discard(const State& state, const DrawToken& token) {
  const Load* load = LoadToFinish(state);
  if (load == nullptr) return DiscardOwedWindows(state, token);
  const Graph graph(state);
  Amendment amendment{.action = schemas::Action::Discard};
  for (const Node& node : graph.nodes()) {
    const StepState& own = state.Of(node.id);
    if (!graph.IsDue(state, node)) continue;
    if (const Window window = graph.WindowOf(state, node); !window.empty()) {
      AddSkip(graph.PlannedOf(node), own, *load, window, token(), amendment);
    } else if (own.receipt.pending) {
      amendment.changes.push_back({node.id, NoLongerPending(own, token())});
    }
  }
  return amendment;
}

std::vector<std::string> LeftWithoutRows(const State& state, const Amendment& discard) {
  const std::vector<Planned>& steps = state.outline->steps;
  std::map<Time, std::vector<int>> by_end;
  std::set<std::string_view> skipping;
  for (const Amendment::Change& change : discard.changes) {
    const Planned* planned = FindPlanned(*state.outline, change.step);
    if (planned == nullptr || change.receipt.watermark == state.Of(change.step).receipt.watermark)
      continue;
    skipping.insert(planned->id);
    if (planned->every_run || planned->timeless) continue;
    by_end[change.receipt.window.end].push_back(static_cast<int>(planned - steps.data()));
  }
  const Flow flow(state);
  std::set<std::string> left;
  for (const auto& [end, seeds] : by_end) {
    const std::vector<bool> downstream = flow.Downstream(seeds);
    for (size_t i = 0; i < steps.size(); ++i) {
      const Planned& planned = steps[i];
      if (downstream[i] && planned.enabled && planned.kind == StepKind::Windowed &&
          !planned.timeless && !skipping.contains(planned.id) &&
          WatermarkOf(planned, state.Of(planned.id)) < end) {
        left.insert(planned.id);
      }
    }
  }
  return {left.begin(), left.end()};
}

OrRefusal<Amendment> Forget(const plan::Plan& plan, const State& state, const std::string& name) {
  const Unmatched unmatched = FindUnmatched(plan, state);
  std::vector<std::string> gone = unmatched.receipts;
  gone.insert(gone.end(), unmatched.reports.begin(), unmatched.reports.end());
  for (const std::string& rival : RivalReceipts(plan, state)) {
    if (std::ranges::count(gone, rival) == 0) gone.push_back(rival);
  }
  if (state.Of(kResetId).receipt.exists()) gone.emplace_back(kResetId);
  // A step that follows a position loads nothing twice when it starts afresh.
  std::vector<std::string> forgettable = gone;
  for (const Planned& planned : state.outline->steps) {
    if (planned.every_run && std::ranges::count(gone, planned.id) == 0)
      forgettable.push_back(planned.id);
  }
  const OrRefusal<std::string> resolved = ResolveStep(name, forgettable);
  const auto* id = std::get_if<std::string>(&resolved);
  if (id == nullptr) {
    if (std::holds_alternative<std::string>(ResolveStep(name, IdsOf(Graph(state).nodes())))) {
      return Refusal{.why = Why::kStillPlanned, .step = name};
    }
    return Refusal{.why = Why::kNoSuchReceipt, .step = name, .steps = std::move(gone)};
  }
  Amendment amendment{.action = schemas::Action::Forget, .steps = {*id}};
  for (const StepState& own : state.steps) {
    const bool partition = Identify(*state.outline, own.id).planned_id == *id;
    if (own.receipt.exists() && (own.id == *id || partition)) amendment.changes.push_back({own.id});
  }
  return amendment;
}

std::optional<Amendment> FollowRenames(const plan::Plan& plan, const State& state,
                                       const DrawToken& token) {
  Amendment amendment{.action = schemas::Action::Rename};
  std::set<std::string> former;
  for (const auto& [from, to] : Renames(plan, state)) {
    Receipt receipt = Moved(state.Of(from), token());
    receipt.counter = std::max(receipt.counter, state.Of(to).highest_counter + 1);
    amendment.steps.push_back(to);
    amendment.changes.push_back({to, std::move(receipt), from});
    former.insert(from);
  }
  if (former.empty()) return std::nullopt;
  for (const std::string& from : former) amendment.changes.push_back({from});
  return amendment;
}

std::optional<Refusal> GuardRenames(const plan::Plan& plan, const State& state) {
  if (auto rivals = RivalReceipts(plan, state); !rivals.empty()) {
    return Refusal{.why = Why::kRivalReceipts, .steps = std::move(rivals)};
  }
  Unmatched unmatched = FindUnmatched(plan, state);
  if (unmatched.steps.empty() || unmatched.receipts.empty()) return std::nullopt;
  return Refusal{.why = Why::kPossibleRename,
                 .steps = std::move(unmatched.steps),
                 .others = std::move(unmatched.receipts)};
}

}  // namespace windlass::replay
