#include "replay/standing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "replay/amend.h"
#include "replay/dependencies.h"
#include "replay/ties.h"
#include "replay/window.h"

namespace windlass::replay {
namespace {

// The steps that seem to stage for later ones. The journal lacks the SQL that would make it sure,
// and it only serves to explain why a step is behind.
Dependencies::Ties LikelyTies(const State& state, const Graph& graph) {
  Dependencies::Ties ties;
  constexpr Uses kEmpties = use::kEmpty | use::kEmptyProject;
  std::map<std::string_view, int> emptiers;
  std::map<std::string_view, std::vector<int>> rewriters;
  for (int node = 0; node < std::ssize(graph.nodes()); ++node) {
    const Planned& planned = graph.PlannedOf(graph.nodes()[node]);
    if (!planned.enabled || planned.kind != StepKind::Windowed || planned.model) continue;
    const Effects& effects = state.EffectsOf(planned.id);
    bool windowed = effects.binds_window;
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & kEmpties) != 0) continue;
      if (const auto found = emptiers.find(name); found != emptiers.end()) {
        ties[found->second].push_back(node);
        windowed = true;
      } else if ((uses & use::kTakesOnce) != 0 && !effects.binds_window) {
        for (const int writer : rewriters[name]) ties[writer].push_back(node);
      }
    }
    for (const auto& [name, uses] : effects.tables) {
      if (windowed && (uses & kEmpties) != 0) emptiers[name] = node;
      if (effects.binds_window && (uses & (use::kDelete | use::kUpdate | use::kUpsert)) != 0)
        rewriters[name].push_back(node);
    }
  }
  return ties;
}

class Stander {
 public:
  explicit Stander(const State& state)
      : state_(state), graph_(state), dependencies_(state, graph_, {}) {
    const Load* load = LoadToFinish(state);
    if (load != nullptr && HasNewWindow(*load)) front_ = load->window_end;
    for (const Node& node : graph_.nodes()) {
      const Planned& planned = graph_.PlannedOf(node);
      const StepState& step = state.Of(node.id);
      Own& own = own_.emplace_back(Own{&planned, &step});
      if (!planned.enabled) continue;
      const bool here = load != nullptr && step.load == load->number;
      if (step.status == StepStatus::Failed && (here || graph_.IsFailing(state, node)))
        own.lag = Lag::kFailed;
      if (IsInDoubt(planned, step)) own.lag = Lag::kInDoubt;
      if (own.lag != Lag::kNone && load != nullptr && !state.outline->isolate && stops_all_ < 0)
        stops_all_ = static_cast<int>(own_.size()) - 1;
      if (planned.kind != StepKind::Windowed) continue;
      own.watermark = WatermarkOf(planned, step);
      front_ = std::max(front_, step.receipt.watermark.value_or(front_));
      if (own.lag != Lag::kNone && step.tried_to > *own.watermark)
        front_ = std::max(front_, step.tried_to);
    }
  }

  std::vector<Standing> All(std::optional<Time> up_to) {
    Dependencies::Ties ties = LikelyTies(state_, graph_);
    for (const auto& [first, second] : HazardTies(state_, graph_, dependencies_)) {
      ties[first].push_back(second);
    }
    const std::vector<Reach> healthy = Spread(front_, ties, false);
    const std::vector<Reach> by_then = up_to ? Spread(*up_to, ties, false) : healthy;
    std::vector<Reach> now = Spread(front_, ties, true);
    if (NoteNotSelected(now)) now = Spread(front_, ties, true);
    const std::vector<int> stoppers = Stoppers();

    std::vector<Standing> standings(own_.size());
    for (int node = 0; node < std::ssize(own_); ++node) {
      const Own& own = own_[node];
      if (!own.planned->enabled) continue;
      Standing& standing = standings[node];
      if (own.watermark) standing.reachable = by_then[node].to;
      if (own.lag != Lag::kNone) {
        Blame(standing, own.lag, {.cause = node});
      } else if (own.watermark && *own.watermark < healthy[node].to) {
        const bool held = now[node].to <= *own.watermark && now[node].cause != node;
        Blame(standing, held ? Lag::kHeldBack : Lag::kCatchingUp,
              held ? now[node] : Reach{.cause = node});
      } else if (own.watermark && *own.watermark < front_) {
        Blame(standing, Lag::kBoundary, healthy[node]);
      } else if (stoppers[node] >= 0 && HasWork(node)) {
        Blame(standing, Lag::kHeldBack, {.by = stoppers[node], .cause = stoppers[node]});
      } else if (IsLeftOutdated(node)) {
        Blame(standing, Lag::kNotSelected, {.cause = node});
      }
      if (stops_all_ >= 0 && standing.why == Lag::kCatchingUp)
        Blame(standing, Lag::kHeldBack, {.by = stops_all_, .cause = stops_all_});
      if (standing.since == 0 && standing.why != Lag::kNone)
        standing.since = own.state->last_successful;
    }
    return standings;
  }

 private:
  struct Own {
    const Planned* planned = nullptr;
    const StepState* state = nullptr;
    Lag lag = Lag::kNone;
    std::optional<Time> watermark;
  };

  std::vector<Reach> Spread(Time target, const Dependencies::Ties& ties, bool as_it_is) const {
    return dependencies_.Spread(
        [&](int node, Time most) {
          const Own& own = own_[node];
          const bool stuck = as_it_is && own.lag != Lag::kNone;
          if (!own.watermark)
            return stuck && own.planned->kind == StepKind::Setup ? kEarliest : kNever;
          const Time end = std::min(most, target);
          if (stuck || end <= *own.watermark) return *own.watermark;
          return std::max(*own.watermark, LastBoundary(*own.planned, end));
        },
        ties);
  }

  // Marks the steps that the newest load left behind for no other reason.
  bool NoteNotSelected(const std::vector<Reach>& reach) {
    if (!state_.load || !state_.load->selected) return false;
    std::vector<bool> behind(own_.size());
    for (size_t node = 0; node < own_.size(); ++node) {
      const Own& own = own_[node];
      behind[node] = own.lag == Lag::kNone && own.watermark && reach[node].to > *own.watermark &&
                     graph_.nodes()[node].left_out;
    }
    // One that another holds back may have been selected.
    std::vector<bool> held(own_.size());
    dependencies_.Spread([&](int node, Time most) {
      if (!behind[node]) return kNever;
      if (most <= *own_[node].watermark) held[node] = true;
      return *own_[node].watermark;
    });
    for (size_t node = 0; node < own_.size(); ++node) {
      if (behind[node] && !held[node]) own_[node].lag = Lag::kNotSelected;
    }
    return true;
  }

  // By node: a step that is failed or in doubt, and that it depends on, or -1.
  std::vector<int> Stoppers() const {
    std::vector<int> stoppers(dependencies_.size(), -1);
    for (const int vertex : dependencies_.order()) {
      for (const int need : dependencies_.NeedsOf(vertex)) {
        const bool stops = dependencies_.IsNode(need) &&
                           (own_[need].lag == Lag::kFailed || own_[need].lag == Lag::kInDoubt);
        if (stoppers[vertex] < 0) stoppers[vertex] = stops ? need : stoppers[need];
      }
    }
    return stoppers;
  }

  // A report that a failed step stops lacks that step's rows, whenever it ran itself.
  bool HasWork(int node) const {
    return IsReport(own_[node].planned->kind) || graph_.IsOutdated(state_, graph_.nodes()[node]);
  }

  // Whether `--select` has left a report or a model older than what it is made from.
  bool IsLeftOutdated(int node) const {
    const Node& named = graph_.nodes()[node];
    const Planned& planned = *own_[node].planned;
    if (!state_.load || !state_.load->selected || !named.left_out) return false;
    if (planned.model) return own_[node].state->receipt.digest != planned.digest;
    return IsReport(planned.kind) && graph_.IsOutdated(state_, named);
  }

  void Blame(Standing& standing, Lag why, const Reach& reach) const {
    const Own& root = own_[reach.cause];
    standing.why = why;
    standing.behind = why != Lag::kBoundary;
    standing.root = why == Lag::kHeldBack ? root.lag : why;
    standing.cause = graph_.nodes()[reach.cause].id;
    if (reach.by >= 0) standing.by = graph_.nodes()[reach.by].id;
    if (standing.root != Lag::kFailed && standing.root != Lag::kInDoubt) return;
    standing.since = FailingSince(state_, *root.state);
  }

  const State& state_;
  const Graph graph_;
  const Dependencies dependencies_;
  std::vector<Own> own_;  // by node
  Time front_ = kEarliest;
  int stops_all_ = -1;  // the failed step of a load that must be finished before any other
};

}  // namespace

std::vector<Standing> Standings(const State& state, std::optional<Time> up_to) {
  return Stander(state).All(up_to);
}

Time FailingSince(const State& state, const StepState& step) {
  if (step.failing_since != 0) return step.failing_since;
  // Each recovery has tried it again.
  const bool recovered =
      state.load && state.load->number == step.load && state.load->recoveries > 0;
  return recovered ? state.load->started : step.ended;
}

std::string_view Name(Lag lag) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "failed", "in_doubt", "held_back", "boundary", "not_selected", "catching_up"});
  return kNames.at(static_cast<size_t>(lag));
}

std::string Explain(const Standing& standing) {
  constexpr auto kClauses = std::to_array<std::string_view>(
      {"", "has failed", "is in doubt", "is held back", "waits for its next `align` boundary",
       "is not selected", "is catching up"});
  const std::string_view clause = kClauses.at(static_cast<size_t>(standing.root));
  if (standing.by.empty()) return std::string(clause);
  if (clause.empty()) return fmt::format("waits for `{}`", standing.by);
  if (standing.by == standing.cause)
    return fmt::format("waits for `{}`, which {}", standing.by, clause);
  return fmt::format("waits for `{}`, since `{}` {}", standing.by, standing.cause, clause);
}

}  // namespace windlass::replay
