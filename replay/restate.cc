#include "replay/restate.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "plan/clearing.h"
#include "plan/sql_habits.h"
#include "replay/clears.h"
#include "replay/dependencies.h"
#include "replay/flow.h"
#include "replay/move.h"
#include "replay/rebuilding.h"
#include "replay/replacing.h"
#include "replay/window.h"

namespace windlass::replay {
namespace {

bool HasKey(const plan::Step& step) {
  return step.into() != nullptr && step.into()->write == plan::Write::kUpsert;
}

// Works out one restate.
class Restater {
 public:
  Restater(const plan::Plan& plan, const State& state, const Warehouse& warehouse,
           const RestateRequest& request)
      : plan_(plan),
        state_(state),
        warehouse_(warehouse),
        request_(request),
        staging_(plan, state),
        staged_(staging_, state, warehouse.staging),
        flow_(state),
        chosen_(plan.steps.size()),
        carries_(plan.steps.size()) {}

  OrRefusal<Restatement> Decide(const DrawToken& token) && {
    if (auto refusal = ChooseSteps()) return *refusal;
    if (auto refusal = CheckNothingUnfinished()) return *refusal;
    if (auto refusal = ChooseRange()) return *refusal;
    if (request_.downstream) AddDownstream();
    FollowRunningTotals();
    restart_ = request_.restart ||
               std::ranges::all_of(steps_, [this](int step) { return HasMovedOn(step); });
    for (const int step : steps_) {
      for (const auto check :
           {&Restater::CheckSources, &Restater::CheckLoaded, &Restater::CheckRepeatable,
            &Restater::CheckFeedersWhole, &Restater::CheckFeedersAhead}) {
        if (auto refusal = (this->*check)(step)) return *refusal;
      }
      if (auto refusal = staged_.Overwrites(step)) return *refusal;
      // These would stage its windows again, in case it reads them.
      for (const Stage& source : staging_.RoleOf(step).sources) {
        if (!source.guessed || !staging_.CanRestage(source.step)) continue;
        if (auto refusal = staged_.Overwrites(source.step)) return *refusal;
      }
      WarnOfDisabledFeeders(step);
    }
    if (auto refusal = CheckNothingCleared()) return *refusal;
    for (const int step : Stale()) answer_.stale.push_back(plan_.steps[step].id);
    SetGoals();
    SetProgress(token);
    return std::move(answer_);
  }

 private:
  const Receipt& ReceiptAt(int step) const { return state_.Of(plan_.steps[step].id).receipt; }
  Time WatermarkAt(int step) const { return WatermarkOf(state_, plan_.steps[step]); }
  bool IsNamed(int step) const { return named_.contains(step); }
  Refusal About(int step, Why why) const {
    return {.why = why, .step = plan_.steps[step].id, .window = range_};
  }
  void Choose(int step) {
    if (!chosen_[step]) steps_.push_back(step);
    chosen_[step] = true;
  }

  // Whether an earlier restate of the range was cut short only after its last window, and the step
  // has loaded since. A new one is then no attempt to finish that.
  bool HasMovedOn(int step) const {
    const Receipt& receipt = ReceiptAt(step);
    return receipt.restated.begin == range_.begin && receipt.restated.end >= EndOf(step) &&
           receipt.window.end > receipt.restated.end && !plan_.steps[step].clear.empty();
  }

  // Where the step begins. One that was not named has nothing to restate before its start.
  Time BeginOf(int step) const {
    const Time done =
        restart_ ? range_.begin : RestatedUpTo(state_.Of(plan_.steps[step].id), range_.begin);
    return IsNamed(step) ? done : std::max(done, std::min(plan_.steps[step].start, range_.end));
  }
  Time EndOf(int step) const {
    if (range_.end >= WatermarkAt(step)) return range_.end;
    const plan::Clearing clearing = plan::ClearingOf(plan_, plan_.steps[step]);
    const bool goes_on = clearing.open_ended || carries_[step] ||
                         (clearing.only_first && range_.begin <= plan_.steps[step].start) ||
                         LaterWindowsWin(state_, staging_, step);
    return goes_on ? WatermarkAt(step) : range_.end;
  }

  std::optional<Refusal> ChooseSteps() {
    const OrRefusal<std::vector<int>> named = ResolveSteps(state_, request_.steps);
    if (const auto* refusal = std::get_if<Refusal>(&named)) return *refusal;
    for (const int step : std::get<std::vector<int>>(named)) {
      if (!plan_.steps[step].has_watermark()) return About(step, Why::kNoWindows);
      if (!plan_.steps[step].enabled) return About(step, Why::kDisabled);
      named_.insert(step);
      Choose(step);
    }
    for (int step = 0; step < std::ssize(plan_.steps); ++step) {
      if (!ReceiptAt(step).gaps.empty()) gapped_.push_back(step);
    }
    return std::nullopt;
  }

  std::optional<Refusal> CheckNothingUnfinished() const {
    if (state_.Of(kResetId).receipt.exists()) return Refusal{.why = Why::kResetWaiting};
    if (LoadToFinish(state_) != nullptr) return Refusal{.why = Why::kLoadUnfinished};
    return std::nullopt;
  }

  std::optional<Refusal> ChooseRange() {
    Time lowest = kNever;
    for (const int step : steps_) lowest = std::min(lowest, WatermarkAt(step));
    const Window asked{request_.from, request_.to.value_or(lowest)};
    if (asked.empty()) {
      return Refusal{.why = request_.to ? Why::kEmptyRange : Why::kFromPastWatermark,
                     .window = asked};
    }
    for (const Time edge : {asked.begin, asked.end}) {
      if (RepeatedSpan(plan_, edge))
        return Refusal{.why = Why::kRepeatedHour, .window = {edge, edge}};
    }
    range_ = Widened(plan_, asked);
    range_.end = std::max(asked.end, std::min(range_.end, lowest));
    // A step's start, and the edges of its gaps, are ends of windows whatever `align` is now.
    for (const int step : steps_) {
      const Receipt& receipt = ReceiptAt(step);
      const auto stop_at = [&](Time edge) {
        if (edge <= asked.begin) range_.begin = std::max(range_.begin, edge);
        if (edge >= asked.end) range_.end = std::min(range_.end, edge);
      };
      stop_at(plan_.steps[step].start);
      if (!receipt.restated.empty()) stop_at(receipt.restated.begin);
      for (const Window gap : receipt.gaps) {
        stop_at(gap.begin);
        stop_at(gap.end);
      }
    }
    answer_.widened = range_ != asked;
    return std::nullopt;
  }

  // Marks the steps whose rows the `clear` of this one deletes, also by a trigger or a foreign key.
  void MarkCleared(int step, std::vector<bool>& marked) const {
    const plan::Step& own = plan_.steps[step];
    for (const RowsOf& rows : ClearedWith(staging_, flow_, step)) {
      if (rows.step > step) marked[rows.step] = true;
    }
    if (own.clear.empty()) return;
    for (const auto& [table, uses] : flow_.EffectsOf(step).tables) {
      if ((uses & (use::kDelete | use::kAdds)) != use::kDelete ||
          staging_.WriteOf(step, table) != nullptr) {
        continue;
      }
      for (const int other : flow_.Of(table).writers) {
        if ((flow_.EffectsOf(other).Of(table) & use::kAdds) != 0) marked[other] = true;
      }
    }
  }

  // The steps that depend on the chosen ones and have loaded some of the range, those whose rows
  // they clear, and those that upsert into the same tables.
  std::vector<int> Stale() const {
    std::vector<bool> marked = flow_.Downstream(steps_);
    std::set<std::pair<std::string, int>> upserted;  // by table and project
    for (const int step : steps_) {
      MarkCleared(step, marked);
      for (const std::string& table : flow_.EffectsOf(step).With(use::kUpsert)) {
        if (!upserted.emplace(table, plan_.steps[step].project).second) continue;
        if (plan_.steps[step].project >= 0) continue;  // projects are taken to share no key
        for (const int other : flow_.Of(table).writers) {
          if ((flow_.EffectsOf(other).Of(table) & use::kUpsert) != 0) marked[other] = true;
        }
      }
    }
    std::vector<int> stale;
    for (int step = 0; step < std::ssize(marked); ++step) {
      if (marked[step] && !chosen_[step] && ReceiptAt(step).watermark > range_.begin &&
          plan_.steps[step].start < range_.end && !plan_.steps[step].traits().irreplaceable) {
        stale.push_back(step);
      }
    }
    return stale;
  }

  void AddDownstream() {
    for (size_t before = 0; before != steps_.size();) {
      before = steps_.size();
      for (const int step : Stale()) {
        if (plan_.steps[step].enabled) Choose(step);
      }
    }
    // The list grows while it is read, since a staging step may read a staging table itself.
    for (size_t next = 0; next < steps_.size();) {
      for (const Stage& source : staging_.RoleOf(steps_[next++]).sources) {
        if (!source.guessed && Stages(source.step)) Choose(source.step);
      }
    }
  }

  // A step that reads earlier windows has carried the range's rows into all its later ones, and
  // from there into the steps that depend on it.
  void FollowRunningTotals() {
    std::vector<int> totals;
    std::ranges::copy_if(steps_, std::back_inserter(totals), [this](int step) {
      return range_.end < WatermarkAt(step) &&
             plan::SelectingOf(plan_, plan_.steps[step]).looks_back;
    });
    std::vector<bool> marked = flow_.Downstream(totals);
    for (const int step : totals) marked[step] = true;
    for (const int step : steps_) {
      const plan::Step& planned = plan_.steps[step];
      if (!marked[step] || EndOf(step) >= WatermarkAt(step) ||
          !staging_.RoleOf(step).readers.empty()) {
        continue;
      }
      carries_[step] =
          !planned.clear.empty() || planned.idempotent || !planned.traits().builds.empty();
      if (!carries_[step]) answer_.warnings.push_back(About(step, Why::kStaleAfterRange));
    }
  }

  // The steps whose rows a restated one deletes with its own must load them again.
  std::optional<Refusal> CheckNothingCleared() {
    for (const int step : steps_) {
      for (const auto& [other, table] : ClearedWith(staging_, flow_, step)) {
        const Window lost{std::max(BeginOf(step), plan_.steps[other].start),
                          std::min(EndOf(step), WatermarkAt(other))};
        // Those of an earlier step were deleted when this one first loaded the window.
        const bool before = other < step && !IsGap(ReceiptAt(step), range_);
        if (before || lost.empty() || IsGap(ReceiptAt(other), lost) ||
            (chosen_[other] && other > step && BeginOf(other) <= lost.begin &&
             EndOf(other) >= lost.end)) {
          continue;
        }
        Refusal refusal = About(step, Why::kRestateClearsOthers);
        refusal.steps = {plan_.steps[other].id};
        refusal.tables = {table};
        refusal.window.end = EndOf(step);
        if (!request_.force) return refusal;
        answer_.warnings.push_back(std::move(refusal));
      }
    }
    return std::nullopt;
  }

  // Whether an earlier step of this restate makes room for all the rows of this one.
  bool IsClearedByAnother(int index) const {
    std::vector<std::string> tables = Doubled(index);
    if (tables.empty() || flow_.EffectsOf(index).writes_unknown) return false;
    for (const int step : steps_) {
      if (step >= index || EndOf(step) < EndOf(index)) continue;
      // A kill may have come between the two, in the first step's last window.
      if (BeginOf(step) > BeginOf(index) && ReceiptAt(step).window.begin != BeginOf(index))
        continue;
      for (const RowsOf& rows : ClearedWith(staging_, flow_, step)) {
        if (rows.step == index) std::erase(tables, rows.table);
      }
    }
    return tables.empty();
  }

  bool Stages(int step) const {
    return plan_.steps[step].enabled && ReceiptAt(step).watermark &&
           plan_.steps[step].start < range_.end;
  }

  std::optional<Refusal> CheckSources(int step) {
    const plan::Step& reader = plan_.steps[step];
    if (auto left = staged_.LeftBehind(step)) return left;
    for (const Stage& source : staging_.RoleOf(step).sources) {
      if (source.guessed || chosen_[source.step] || !ReceiptAt(source.step).watermark) continue;
      const bool enabled = plan_.steps[source.step].enabled;
      if (enabled && !Stages(source.step)) continue;
      Refusal refusal = About(step, enabled ? Why::kWithoutStagingStep : Why::kStagingStepOff);
      refusal.steps = {plan_.steps[source.step].id};
      refusal.tables = {staging_.tables()[source.table].name};
      return refusal;
    }
    if (!flow_.EffectsOf(step).reads_unknown || request_.force) return std::nullopt;
    for (const int other : staging_.order()) {
      if (other == step) break;
      const std::vector<Stage>& writes = staging_.RoleOf(other).writes;
      if (writes.empty() || chosen_[other] || !Stages(other) ||
          !flow_.EffectsOf(other).binds_window || !MayShareRows(reader, plan_.steps[other])) {
        continue;
      }
      Refusal refusal = About(step, Why::kUnknownReads);
      refusal.steps = {plan_.steps[other].id};
      refusal.tables = {staging_.tables()[writes.front().table].name};
      return refusal;
    }
    return std::nullopt;
  }

  std::optional<Refusal> CheckLoaded(int step) {
    if (!ReceiptAt(step).watermark || range_.end > WatermarkAt(step)) {
      return About(step, Why::kNotLoadedYet);
    }
    if (BeginOf(step) > EndOf(step)) return About(step, Why::kAlreadyPassed);
    return std::nullopt;
  }

  // The tables in which a second run over one window would add to the first, but for `clear`.
  std::vector<std::string> Doubled(int index) const {
    const plan::Step& step = plan_.steps[index];
    const plan::SqlHabits habits = plan::HabitsOf(plan_, step);
    std::vector<std::string> tables;
    for (const auto& [name, uses] : flow_.EffectsOf(index).tables) {
      if ((uses & (use::kEmpty | use::kView)) != 0 || staging_.WriteOf(index, name) != nullptr) {
        if (CarriesRowsOver(staging_, state_, index, name) && warehouse_.holds_rows(name)) {
          tables.push_back(name);
        }
        continue;
      }
      if (ReplacesRows(uses, habits)
              ? habits.adds_up || habits.keyless
              : (uses & use::kAdds) != 0 || (habits.adds_up && (uses & use::kUpdate) != 0)) {
        if (warehouse_.holds_rows(name)) tables.push_back(name);
      }
    }
    return tables;
  }

  // With `clear`, only a table that `clear` plainly leaves alone is refused.
  std::optional<Refusal> CheckClear(int index) {
    const plan::Step& step = plan_.steps[index];
    const Effects& effects = flow_.EffectsOf(index);
    const auto cleared = [&](const std::string& table) {
      return (effects.Of(table) & (use::kRewrites | use::kView)) != 0 &&
             plan::NamesTable(plan_, step, step.clear, table);
    };
    const bool plain = std::ranges::any_of(effects.With(use::kWrites), cleared);
    const bool idle = plan::ClearingOf(plan_, step).only_first && range_.begin > step.start;
    for (const std::string& table : Doubled(index)) {
      const Uses uses = effects.Of(table);
      if (!idle && ((uses & (use::kDelete | use::kAnyhow)) != 0 || cleared(table))) continue;
      Refusal refusal = About(index, Why::kClearMisses);
      refusal.tables = {table};
      // A step that reads or upserts the table may find its rows there, and add none.
      const bool appends =
          (uses & (use::kRead | use::kUpsert)) == 0 || plan::HabitsOf(plan_, step).adds_up;
      const bool own =
          (uses & use::kTarget) != 0 || plan::NamesTable(plan_, step, step.traits().scripts, table);
      if (plain && appends && own && !request_.force) return refusal;
      answer_.warnings.push_back(std::move(refusal));
    }
    return std::nullopt;
  }

  // Without `clear`, nothing says that the later windows may run again.
  void WarnOfUnseenKeys(int index, Window rest) {
    const plan::Step& step = plan_.steps[index];
    const Effects& effects = flow_.EffectsOf(index);
    if (rest.empty() || rest.end >= WatermarkAt(index) ||
        (!effects.binds_window && staging_.RoleOf(index).sources.empty())) {
      return;
    }
    for (const auto& [name, uses] : effects.tables) {
      if (staging_.WriteOf(index, name) != nullptr || !MayReplaceUnseen(plan_, step, name, uses))
        continue;
      answer_.warnings.push_back({.why = Why::kMayReplaceNewerRows,
                                  .step = step.id,
                                  .tables = {name},
                                  .window = {rest.end, WatermarkAt(index)}});
      return;
    }
  }

  // Running the step again must replace its rows, not add to them.
  std::optional<Refusal> CheckRepeatable(int index) {
    const plan::Step& step = plan_.steps[index];
    const Effects& effects = flow_.EffectsOf(index);
    const Window rest{BeginOf(index), EndOf(index)};
    if (!step.traits().restatable && (rest.empty() || !IsGap(ReceiptAt(index), rest))) {
      return About(index, Why::kNotRestatable);
    }
    if (step.clear.empty()) WarnOfUnseenKeys(index, rest);
    // A model replaces its own rows, and an export its files.
    if (rest.empty() || step.idempotent || step.traits().exports || !step.traits().builds.empty() ||
        IsGap(ReceiptAt(index), rest))
      return std::nullopt;
    if (!step.clear.empty()) return CheckClear(index);
    const bool fills_gap =
        rest.begin >= range_.end || IsGap(ReceiptAt(index), {rest.begin, range_.end});
    // Without `clear` or a gap, `--to` on a keyed copy can only be a mistake.
    const bool stops_early = HasKey(step) && request_.to && range_.end < WatermarkAt(index);
    Refusal refusal = About(index, Why::kNeedsClear);
    refusal.window = rest;
    if (stops_early && IsNamed(index) && !fills_gap) {
      refusal.why = Why::kKeyedStopsEarly;
      refusal.window.end = range_.end;
      return refusal;
    }
    const bool replaces = !effects.writes_unknown && Doubled(index).empty() &&
                          (!effects.With(use::kUpsert | use::kEmpty).empty() ||
                           rest.end > range_.end || !staging_.RoleOf(index).writes.empty());
    const bool by_file = step.into() != nullptr && !step.into()->file_column.empty();
    if (HasKey(step) || by_file || replaces || request_.force || IsClearedByAnother(index)) {
      return std::nullopt;
    }
    if (fills_gap) refusal.why = Why::kGapUnderNewerRows;
    return refusal;
  }

  // Without `clear`, a gap is filled only once, so the rows that the step reads must be there.
  std::optional<Refusal> CheckFeedersWhole(int index) {
    const plan::Step& step = plan_.steps[index];
    const Effects& effects = flow_.EffectsOf(index);
    for (const int feeder : gapped_) {
      if (feeder >= index || chosen_[feeder] || !plan_.steps[feeder].enabled ||
          !MayShareRows(step, plan_.steps[feeder])) {
        continue;
      }
      const auto feeds = [&](const auto& table) {
        return use::OnlyReads(table.second) &&
               (flow_.EffectsOf(feeder).Of(table.first) & use::kWrites) != 0 &&
               staging_.WriteOf(feeder, table.first) == nullptr;
      };
      const std::optional<Window> gap = GapIn(ReceiptAt(feeder), range_);
      if (!gap) continue;
      const bool known = std::ranges::any_of(effects.tables, feeds);
      if (!known && !effects.reads_unknown) continue;
      Refusal refusal = About(index, Why::kFeederHasGap);
      refusal.steps = {plan_.steps[feeder].id};
      refusal.window = *gap;
      if (known && step.clear.empty() && !HasKey(step) && !request_.force) return refusal;
      answer_.warnings.push_back(std::move(refusal));
    }
    return std::nullopt;
  }

  // The first earlier step with a watermark that adds to a table which this one reads without
  // adding to it, and that `matches`.
  template <typename Predicate>
  std::optional<RowsOf> FindFeeder(int index, Predicate matches) const {
    for (const auto& [table, uses] : flow_.EffectsOf(index).tables) {
      if ((uses & (use::kRead | use::kAdds)) != use::kRead) continue;
      for (const int feeder : flow_.Of(table).writers) {
        const plan::Step& other = plan_.steps[feeder];
        if (feeder < index && other.has_watermark() && MayShareRows(plan_.steps[index], other) &&
            (flow_.EffectsOf(feeder).Of(table) & use::kAdds) != 0 && matches(feeder)) {
          return RowsOf{feeder, table};
        }
      }
    }
    return std::nullopt;
  }

  // The rule of loads: no step runs over time that an enabled step whose tables it reads lacks.
  std::optional<Refusal> CheckFeedersAhead(int index) {
    const Window rest{BeginOf(index), EndOf(index)};
    if (rest.empty()) return std::nullopt;
    const std::optional<RowsOf> behind = FindFeeder(index, [&](int feeder) {
      return plan_.steps[feeder].enabled && WatermarkAt(feeder) < rest.end;
    });
    if (!behind) return std::nullopt;
    Refusal refusal = About(index, Why::kFeederBehind);
    refusal.steps = {plan_.steps[behind->step].id};
    refusal.tables = {behind->table};
    refusal.window = {WatermarkAt(behind->step), rest.end};
    if (!request_.force) return refusal;
    answer_.warnings.push_back(std::move(refusal));
    return std::nullopt;
  }

  // As a load does, it says when a step reads time that a disabled step has not loaded.
  void WarnOfDisabledFeeders(int index) {
    const Window rest{BeginOf(index), EndOf(index)};
    const std::optional<RowsOf> missing = FindFeeder(index, [&](int feeder) {
      return !plan_.steps[feeder].enabled &&
             (WatermarkAt(feeder) < rest.end || GapIn(ReceiptAt(feeder), rest));
    });
    if (!missing) return;
    answer_.warnings.push_back({.why = Why::kMissingInput,
                                .step = plan_.steps[index].id,
                                .steps = {plan_.steps[missing->step].id},
                                .tables = {missing->table},
                                .window = rest});
  }

  void SetGoals() {
    std::set<Time> ends = {range_.end};
    std::vector<Time> end_of;
    end_of.reserve(steps_.size());
    for (const int step : steps_) ends.insert(end_of.emplace_back(EndOf(step)));
    for (const Time end : ends) {
      Goal& goal = answer_.goals.emplace_back(
          Goal{.kind = Goal::Kind::kRestate, .range = {range_.begin, end}});
      for (size_t i = 0; i < steps_.size(); ++i) {
        if (end_of[i] >= end) goal.steps.push_back(plan_.steps[steps_[i]].id);
      }
    }
  }

  void SetProgress(const DrawToken& token) {
    Amendment amendment{.action = schemas::Action::EndRestate};
    Time resumes_at = kNever;
    for (const int step : steps_) {
      const StepState& own = state_.Of(plan_.steps[step].id);
      const Time begin = BeginOf(step);
      resumes_at = std::min(resumes_at, begin);
      const bool restarts = restart_ && !own.receipt.restated.empty();
      if (begin == RestatedUpTo(own, range_.begin) && !restarts) continue;
      Receipt receipt = Moved(own, token());
      receipt.restated = begin > range_.begin ? Window{range_.begin, begin} : Window();
      amendment.steps.push_back(own.id);
      amendment.changes.push_back({own.id, std::move(receipt)});
    }
    if (!amendment.changes.empty()) answer_.progress = std::move(amendment);
    if (resumes_at > range_.begin) answer_.resumes_at = resumes_at;
  }

  const plan::Plan& plan_;
  const State& state_;
  const Warehouse& warehouse_;
  const RestateRequest& request_;
  const Staging staging_;
  const Staged staged_;
  const Flow flow_;

  std::vector<int> steps_;
  std::vector<bool> chosen_;
  std::vector<bool> carries_;  // it goes on to its watermark for the sake of a running total
  std::set<int> named_;
  std::vector<int> gapped_;  // the steps that have gaps
  Window range_;
  bool restart_ = false;
  Restatement answer_;
};

}  // namespace

OrRefusal<Restatement> Restate(const plan::Plan& plan, const State& state,
                               const Warehouse& warehouse, const RestateRequest& request,
                               const DrawToken& token) {
  return Restater(plan, state, warehouse, request).Decide(token);
}

std::vector<Refusal> RestatedApart(const plan::Plan& plan, const State& state) {
  std::vector<Refusal> warnings;
  std::optional<Flow> flow;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const plan::Step& own = plan.steps[step];
    const Window done = state.Of(own.id).receipt.restated;
    if (!own.enabled || done.empty() || done.end <= own.start) continue;
    if (!flow) flow.emplace(state);
    const std::vector<bool> downstream = flow->Downstream({step});
    for (int other = step + 1; other < std::ssize(plan.steps); ++other) {
      const plan::Step& later = plan.steps[other];
      if (!downstream[other] || !later.enabled || !later.has_watermark()) continue;
      const Window lacks{std::max(RestatedUpTo(state.Of(later.id), done.begin), later.start),
                         std::min(done.end, WatermarkOf(state, later))};
      if (lacks.empty() || later.traits().timeless || later.traits().irreplaceable) continue;
      warnings.push_back(
          {.why = Why::kRestatedApart, .step = own.id, .steps = {later.id}, .window = done});
      break;
    }
  }
  return warnings;
}

std::optional<Amendment> EndRestate(const State& state, const std::vector<std::string>& steps,
                                    const DrawToken& token) {
  Amendment amendment{.action = schemas::Action::EndRestate, .steps = steps};
  for (const std::string& id : steps) {
    const StepState& own = state.Of(id);
    if (own.receipt.restated.empty()) continue;
    Receipt receipt = Moved(own, token());
    receipt.restated = {};
    amendment.changes.push_back({id, std::move(receipt)});
  }
  if (amendment.changes.empty()) return std::nullopt;
  return amendment;
}

}  // namespace windlass::replay
