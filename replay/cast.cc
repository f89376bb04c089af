#include "replay/cast.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "replay/ties.h"
#include "replay/window.h"

namespace windlass::replay {
bool StepsGoApart(const plan::Plan& plan, const State& state, const Goal& goal) {
  if (!goal.selected.empty() || !goal.given_up.empty()) return true;
  std::optional<Time> level;
  for (const Planned& planned : state.outline->steps) {
    if (!planned.enabled) continue;
    const StepState& step = state.Of(planned.id);
    if (planned.align != 0 || step.tried_to != 0 || IsInDoubt(planned, step)) return true;
    if (plan.isolate && step.receipt.pending) return true;
    if (!plan.isolate || planned.kind != StepKind::Windowed || planned.timeless) continue;
    if (level && level != WatermarkOf(planned, step)) return true;
    level = WatermarkOf(planned, step);
  }
  return std::ranges::any_of(state.steps, [&state](const StepState& step) {
    if (step.failing_since == 0) return false;
    const Planned* planned =
        FindPlanned(*state.outline, Identify(*state.outline, step.id).planned_id);
    return planned != nullptr && planned->enabled;
  });
}

Casting::Casting(const plan::Plan& plan, const State& state, const Goal& goal,
                 const StagingRecords& records)
    : plan_(plan),
      state_(state),
      goal_(goal),
      target_(OutOfRepeatedHour(plan, *goal.target)),
      graph_(state),
      staging_(plan, state),
      staged_(staging_, state, records),
      dependencies_(state, graph_, {.staging = &staging_}) {
  FindParts();
  TieStagingSteps();
  TieRewritingSteps();
  for (const auto& [first, second] : HazardTies(state, graph_, dependencies_)) Tie(first, second);
  FindLimits();
  FindStopped();
}

void Casting::FindParts() {
  parts_.reserve(graph_.nodes().size());
  for (const Node& node : graph_.nodes()) {
    const int index = static_cast<int>(parts_.size());
    Part& part = parts_.emplace_back(Part{&graph_.PlannedOf(node), &state_.Of(node.id)});
    if (!part.planned->enabled) continue;
    const bool awaits_operator = plan_.manual_resume && part.state->status == StepStatus::Failed &&
                                 graph_.IsFailing(state_, node);
    if (awaits_operator || goal_.given_up.contains(node.id) ||
        IsInDoubt(*part.planned, *part.state)) {
      part.stuck = Stuck::kFailed;
    } else if (!goal_.Selects(node.planned)) {
      part.stuck = Stuck::kNotSelected;
    }
    if (part.planned->kind != StepKind::Windowed) continue;
    part.timed = true;
    part.watermark = WatermarkOf(*part.planned, *part.state);
    if (part.planned->align != 0) part.pace.push_back(part.planned);
    part.fixed = FixedEnd(index);
    if (!part.planned->timeless) levels_.push_back(part.watermark);
  }
  std::ranges::sort(levels_);
}

std::optional<Time> Casting::FixedEnd(int node) const {
  const Part& part = parts_[node];
  const std::vector<Stage>& sources = staging_.RoleOf(node).sources;
  if (const std::optional<Window> unread = staged_.Unread(node)) {
    if (!std::ranges::all_of(sources, &Stage::guessed) || Floor(node, unread->end) == unread->end)
      return unread->end;
  }
  // Work that was cut short keeps its window, and so its WINDLASS_KEY, even without its journal.
  const Receipt& receipt = part.state->receipt;
  if (receipt.pending && !receipt.window.empty() && receipt.window.end > part.watermark)
    return receipt.window.end;
  const Time tried = part.state->tried_to;
  // A source that was down could not say whether that window was safe from its open transactions,
  // and a followed plan may have been reset since.
  const bool safe = tried <= target_ || (part.planned->source.empty() && plan_.follows.empty());
  if (tried <= part.watermark || !safe || Floor(node, tried) != tried) return std::nullopt;
  // It may have failed since its window was too long. What was rolled back can be cut anew.
  if (!plan_.isolate || !part.planned->atomic || part.planned->timeless || !sources.empty())
    return tried;
  // Its readers, and theirs, will have that window too.
  std::vector<const Planned*> pace = part.pace;
  std::set<int> seen;
  for (std::vector<int> open = {node}; !open.empty();) {
    const std::vector<int>& readers = staging_.RoleOf(open.back()).readers;
    open.pop_back();
    for (const int reader : readers) {
      const Planned& planned = state_.outline->steps[reader];
      if (!planned.enabled || !seen.insert(reader).second) continue;
      if (planned.align != 0) pace.push_back(&planned);
      open.push_back(reader);
    }
  }
  const Time end = PacedEnd(plan_, pace, part.watermark, kNever, tried);
  return LastBoundary(plan_, pace, end) == end ? std::optional(end) : std::nullopt;
}

// A step that changes a table by the window must not go on without those that read what it leaves.
void Casting::Tie(int writer, int reader) {
  Part& writes = parts_[writer];
  const Part& reads = parts_[reader];
  if (!writes.timed || !reads.timed || writer == reader) return;
  // One window can wait in the table.
  const bool may_lead = reads.watermark >= writes.watermark &&
                        (goal_.Selects(reader) ? writes.fixed.has_value() : !IsTakenOver(writer));
  if (!may_lead) {
    ties_[writer].push_back(reader);
  } else if (reads.planned->align != 0) {
    writes.pace.push_back(reads.planned);
  }
}

bool Casting::IsTakenOver(int writer) const {
  return std::ranges::any_of(staging_.RoleOf(writer).writes, [&](const Stage& own) {
    const Staging::Table& table = staging_.tables()[own.table];
    return table.shared && std::ranges::any_of(table.steps, [&](int other) {
             const Stage* stage = other > writer && parts_[other].timed && goal_.Selects(other)
                                      ? staging_.WriteOf(other, table.name)
                                      : nullptr;
             return stage != nullptr && stage->empties();
           });
  });
}

void Casting::TieStagingSteps() {
  for (const int step : staging_.order()) {
    // Between two emptyings, a step adds to the table once, whether or not any step reads it.
    for (const Stage& stage : staging_.RoleOf(step).writes) {
      if (stage.kind == Stage::Kind::kAdds && stage.emptier < step) Tie(stage.emptier, step);
    }
    for (const int reader : staging_.RoleOf(step).readers) {
      const auto is_known = [step](const Stage& source) {
        return !source.guessed && (source.step == step || source.emptier == step);
      };
      // A step that only may read the table gets its window staged again, where that can be done.
      if (std::ranges::any_of(staging_.RoleOf(reader).sources, is_known) ||
          (parts_[reader].stuck != Stuck::kNo && !staging_.CanRestage(step))) {
        Tie(step, reader);
      }
    }
  }
}

// A table that is never emptied may still hold just one window, if its reader takes all of it.
void Casting::TieRewritingSteps() {
  std::map<std::string_view, std::vector<int>> rewriters;
  for (const int node : dependencies_.order()) {
    if (!dependencies_.IsNode(node) || !parts_[node].timed || parts_[node].planned->timeless)
      continue;
    const Effects& effects = state_.EffectsOf(parts_[node].planned->id);
    for (const auto& [name, uses] : effects.tables) {
      if (effects.binds_window) {
        if ((uses & (use::kDelete | use::kUpdate | use::kUpsert)) != 0)
          rewriters[name].push_back(node);
        continue;
      }
      const auto found = rewriters.find(name);
      if (found == rewriters.end() || !use::OnlyReads(uses) ||
          !staging_.RoleOf(node).sources.empty() || staging_.BearsOtherRows(node)) {
        continue;
      }
      for (const int writer : found->second) Tie(writer, node);
    }
  }
}

void Casting::FindLimits() {
  const auto rule = [this](int node, Time most) {
    const Part& part = parts_[node];
    if (part.planned->kind == StepKind::Setup) {
      const bool held = part.stuck != Stuck::kNo || most != kNever;
      return held && graph_.IsOutdated(state_, graph_.nodes()[node]) ? kEarliest : kNever;
    }
    if (!part.timed) return kNever;
    if (part.stuck != Stuck::kNo || most <= part.watermark) return part.watermark;
    const Time fixed = part.fixed && *part.fixed <= most ? *part.fixed : part.watermark;
    return std::max(fixed, Floor(node, std::min(most, target_)));
  };
  for (bool barred = true; std::exchange(barred, false);) {
    limits_ = dependencies_.Spread(rule, ties_);
    for (const int node : staging_.order()) {
      if (!CanMove(node)) continue;
      const Time end = LongestEnd(node, true);
      int other = Overwritten(node, end);
      if (other >= 0 && (CanMove(other) || parts_[limits_[other].cause].stuck == Stuck::kNo))
        other = -1;
      if (const auto restage = Restaging(node, end);
          restage && parts_[restage->step].stuck == Stuck::kFailed) {
        other = restage->step;
      }
      if (other < 0) continue;
      parts_[node].stuck = Stuck::kBarred;
      parts_[node].barred_by = other;
      barred = true;
    }
  }
}

void Casting::FindStopped() {
  stopped_by_.assign(dependencies_.size(), -1);
  for (const int vertex : dependencies_.order()) {
    int& by = stopped_by_[vertex];
    for (const int need : dependencies_.NeedsOf(vertex)) by = by >= 0 ? by : stopped_by_[need];
    if (!dependencies_.IsNode(vertex)) continue;
    const Part& part = parts_[vertex];
    // These make the tables that others read.
    const bool makes_tables = part.planned->model || part.planned->every_run || !part.timed;
    const bool unselected =
        part.stuck == Stuck::kNotSelected &&
        ((makes_tables && part.state->receipt.commits == 0) ||
         (plan_.isolate && graph_.OwesFailedWork(state_, graph_.nodes()[vertex])));
    const bool missing =
        unselected || (HasYetToMake(vertex) && !part.planned->model && !CanMove(vertex));
    if (part.planned->kind == StepKind::Setup) {
      by = limits_[vertex].to == kEarliest ? limits_[vertex].cause : -1;
    } else if (part.stuck == Stuck::kFailed || missing) {
      by = vertex;
    }
  }
  stopped_by_.resize(parts_.size());
}

bool Casting::HasYetToMake(int node) const {
  const Part& part = parts_[node];
  if (!part.timed || part.state->receipt.commits > 0 || part.watermark >= target_) return false;
  const plan::Traits traits = plan_.steps[node].traits();
  return part.planned->model || traits.schema || (traits.into != nullptr && traits.into->create);
}

Time Casting::Floor(int node, Time time) const {
  return LastBoundary(plan_, parts_[node].pace, time);
}

Time Casting::LongestEnd(int node, bool cut) const {
  const Part& part = parts_[node];
  const Time limit = limits_[node].to;
  if (part.fixed) return std::min(*part.fixed, limit);
  if (part.planned->timeless) return limit;
  const auto level = std::ranges::upper_bound(levels_, part.watermark);
  return PacedEnd(plan_, part.pace, part.watermark, cut && level != levels_.end() ? *level : kNever,
                  limit);
}

std::optional<Restage> Casting::Restaging(int node, Time end) const {
  if (staging_.RoleOf(node).sources.empty()) return std::nullopt;
  const Staged::Obstacle obstacle = staged_.Before(node, {parts_[node].watermark, end});
  const auto* restage = std::get_if<Restage>(&obstacle);
  return restage == nullptr ? std::nullopt : std::optional(*restage);
}

int Casting::Overwritten(int node, Time end) const {
  if (staging_.empty()) return -1;
  const std::optional<Restage> restage = Restaging(node, end);
  const std::optional<Refusal> overwrite =
      restage ? staged_.Overwrites(restage->step, Window{parts_[node].watermark, end})
              : staged_.Overwrites(node);
  if (!overwrite) return -1;
  const std::string& reader = overwrite->steps.front();
  const bool reads_it = state_.EffectsOf(reader).Of(overwrite->tables.front()) != 0;
  return reads_it ? staging_.Find(reader) : -1;
}

std::optional<Casting::Cast> Casting::TryCast(std::optional<Time> level, Time end) const {
  std::vector<bool> able(parts_.size());
  for (int node = 0; node < std::ssize(parts_); ++node) {
    const Part& part = parts_[node];
    if (!part.timed || part.watermark >= end || limits_[node].to < end) continue;
    if (part.fixed != end && Floor(node, end) != end) continue;
    able[node] = !level || ((part.watermark == *level || part.planned->timeless) &&
                            part.fixed.value_or(end) == end && Overwritten(node, end) < 0);
  }
  const std::vector<Reach> reach = dependencies_.Spread(
      [&](int node, Time most) {
        if (!parts_[node].timed) return kNever;
        return able[node] && most >= end ? end : parts_[node].watermark;
      },
      ties_);
  const auto moves = [&](int node) { return able[node] && reach[node].to == end; };

  // A step takes a window that is too long for it only where another cannot go without it.
  Cast cast{{end, end}, std::vector<bool>(dependencies_.size())};
  std::vector<int> open;
  const auto take = [&](int vertex) {
    if (cast.moves[vertex] || (dependencies_.IsNode(vertex) && !moves(vertex))) return;
    cast.moves[vertex] = true;
    open.push_back(vertex);
  };
  for (int node = 0; node < std::ssize(parts_); ++node) {
    if (moves(node) && (end <= LongestEnd(node, false) || (!level && end == limits_[node].to)))
      take(node);
  }
  Time timeless_begin = end;
  while (!open.empty()) {
    const int vertex = open.back();
    open.pop_back();
    std::ranges::for_each(dependencies_.NeedsOf(vertex), take);
    if (!dependencies_.IsNode(vertex)) continue;
    if (const auto tied = ties_.find(vertex); tied != ties_.end())
      std::ranges::for_each(tied->second, take);
    Time& begin = parts_[vertex].planned->timeless ? timeless_begin : cast.window.begin;
    begin = std::min(begin, parts_[vertex].watermark);
  }
  if (cast.window.empty()) cast.window.begin = timeless_begin;
  // Timeless steps alone make a load only if it is one of theirs that was asked for.
  if (cast.window.empty() || (level && cast.window.begin != *level && timeless_begin != *level))
    return std::nullopt;
  return cast;
}

std::optional<Casting::Cast> Casting::NextCast() const {
  using Windows = std::set<std::pair<Time, Time>>;
  Windows fixed;
  std::map<Time, std::set<Time>> usual;
  Windows timeless;
  std::set<Time> last_resort;
  std::set<Time> limits;
  for (int node = 0; node < std::ssize(parts_); ++node) {
    if (!CanMove(node)) continue;
    const Part& part = parts_[node];
    const Time end = LongestEnd(node, true);
    if (part.fixed) {
      fixed.emplace(part.watermark, end);
    } else if (part.planned->timeless) {
      timeless.emplace(part.watermark, end);
    } else {
      usual[part.watermark].insert(end);
    }
    last_resort.insert(end);
    limits.insert(limits_[node].to);
  }
  std::vector<std::pair<std::optional<Time>, Time>> tries(fixed.begin(), fixed.end());
  const auto add_level = [&tries](const auto& level) {
    for (const Time end : level.second) tries.emplace_back(level.first, end);
  };
  if (plan_.isolate) {
    std::for_each(usual.rbegin(), usual.rend(), add_level);
  } else {
    std::ranges::for_each(usual, add_level);
  }
  tries.insert(tries.end(), timeless.begin(), timeless.end());
  for (const std::set<Time>* ends : {&last_resort, &limits}) {
    for (const Time end : *ends) tries.emplace_back(std::nullopt, end);
  }
  for (const auto& [level, end] : tries) {
    if (auto cast = TryCast(level, end)) return cast;
  }
  return std::nullopt;
}

bool Casting::MayRefresh(int node) const {
  const Part& part = parts_[node];
  if (!part.planned->enabled || part.stuck != Stuck::kNo || stopped_by_[node] >= 0) return false;
  if (!part.timed) return true;
  if (!part.planned->every_run && !part.planned->model) return false;
  if (goal_.mode != schemas::Mode::Incremental || part.state->failing_since != 0) return true;
  if (part.planned->model && part.state->receipt.digest != part.planned->digest) return true;
  // Otherwise it keeps to its own boundaries, and to those of the steps that it depends on.
  return part.planned->align == 0 &&
         (limits_[node].to >= target_ || parts_[limits_[node].cause].stuck != Stuck::kNo);
}

bool Casting::HasOtherWork(int node) const {
  const Part& part = parts_[node];
  const bool ran = part.state->completed_event > goal_.began;
  const bool refreshes = goal_.mode != schemas::Mode::Incremental &&
                         (part.planned->timeless || IsReport(part.planned->kind));
  if (part.planned->every_run) return !ran;
  return (refreshes && !ran) || graph_.IsOutdated(state_, graph_.nodes()[node]);
}

void Casting::List(const Cast& cast, schemas::LoadOpenedT& load) const {
  std::vector<std::string> taken;
  std::vector<std::string> left_out;
  bool off_boundary = false;
  std::vector<bool> unmade(parts_.size());
  for (int node = 0; node < std::ssize(parts_); ++node) {
    unmade[node] =
        !cast.moves[node] && HasYetToMake(node) && parts_[node].watermark < cast.window.end;
  }
  unmade = dependencies_.WithDownstream(std::move(unmade));
  for (int node = 0; node < std::ssize(parts_); ++node) {
    const Part& part = parts_[node];
    if (!part.planned->enabled) continue;
    const Node& named = graph_.nodes()[node];
    const bool lacks_time = part.timed && part.watermark < cast.window.end;
    // A step with a load ahead does its work then, unless others need its new definition now.
    const bool later = !cast.window.empty() && CanMove(node) &&
                       (!part.planned->model || part.state->receipt.digest == part.planned->digest);
    if (cast.moves[node] || (!lacks_time && !later && !unmade[node] && MayRefresh(node))) {
      if (named.part == 0) taken.push_back(named.id);
      off_boundary =
          off_boundary || (lacks_time && Floor(node, cast.window.end) != cast.window.end);
    } else if (named.part != 0) {
      if (MayRefresh(graph_.NodeOf(named.planned))) load.left_out.push_back(named.id);
    } else if (lacks_time || !part.timed || part.planned->every_run || part.planned->model ||
               part.stuck == Stuck::kFailed) {
      left_out.push_back(named.id);
    }
  }
  // The shorter list keeps the journal small.
  if (off_boundary || taken.size() < left_out.size()) {
    load.only = std::move(taken);
  } else {
    load.left_out.insert(load.left_out.end(), left_out.begin(), left_out.end());
  }
}

bool Casting::Choose(schemas::LoadOpenedT& load) const {
  std::optional<Cast> cast = NextCast();
  if (!cast) {
    bool has_work = false;
    Time lowest = kNever;
    for (int node = 0; node < std::ssize(parts_); ++node) {
      has_work = has_work || (MayRefresh(node) && HasOtherWork(node));
      if (parts_[node].timed) lowest = std::min(lowest, parts_[node].watermark);
    }
    if (!has_work || goal_.idled) return false;
    if (lowest == kNever) lowest = state_.load ? state_.load->window_end : plan_.start;
    cast = Cast{{lowest, lowest}, std::vector<bool>(parts_.size())};
  }
  load.window_begin = cast->window.begin;
  load.window_end = cast->window.end;
  load.partial = true;
  load.selected = !goal_.selected.empty();
  List(*cast, load);
  return true;
}

std::vector<Casting::Wait> Casting::Waits() const {
  std::vector<Wait> waits;
  for (int node = 0; node < std::ssize(parts_); ++node) {
    const Part& part = parts_[node];
    const Node& named = graph_.nodes()[node];
    if (!part.planned->enabled || named.part != 0) continue;
    const bool is_short = part.timed && limits_[node].to < target_;
    if (!is_short && (MayRefresh(node) || !HasOtherWork(node))) continue;

    int by = is_short ? limits_[node].by : stopped_by_[node];
    int cause = is_short ? limits_[node].cause : by;
    if (part.stuck == Stuck::kBarred) by = part.barred_by;
    if (cause >= 0 && parts_[cause].stuck == Stuck::kBarred)
      cause = limits_[parts_[cause].barred_by].cause;
    if (cause < 0 || part.stuck == Stuck::kFailed || part.stuck == Stuck::kNotSelected)
      cause = node;
    const Part& root = parts_[cause];
    Standing standing{.root = IsInDoubt(*root.planned, *root.state) ? Lag::kInDoubt
                              : root.stuck == Stuck::kFailed        ? Lag::kFailed
                              : root.stuck == Stuck::kNotSelected   ? Lag::kNotSelected
                                                                    : Lag::kBoundary,
                      .cause = graph_.nodes()[cause].id};
    standing.behind = standing.root != Lag::kBoundary;
    standing.why = cause == node || !standing.behind ? standing.root : Lag::kHeldBack;
    if (cause != node && by >= 0) standing.by = graph_.nodes()[by].id;
    if (part.timed) standing.reachable = limits_[node].to;
    waits.push_back({named.planned, std::move(standing)});
  }
  return waits;
}

}  // namespace windlass::replay
