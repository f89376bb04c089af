#include "replay/reset.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <set>

#include "plan/sql_habits.h"
#include "replay/flow.h"
#include "replay/move.h"
#include "replay/rebuilding.h"

namespace windlass::replay {
namespace {

bool HasLoaded(const Receipt& receipt) { return receipt.watermark || receipt.pending; }

// Whether running the step again may add to what it has put in the table. An update or an upsert is
// safe only where its own SQL shows that it sets values, and does not add to them.
bool PilesUp(const plan::Plan& plan, const plan::Step& step, const std::string& table, Uses uses) {
  if ((uses & (use::kEmpty | use::kView | use::kPart)) != 0) return false;
  if (!step.traits().builds.empty()) return false;
  if ((uses & (use::kInsert | use::kAnyhow)) != 0 && (uses & use::kUpsert) == 0) return true;
  if ((uses & (use::kUpsert | use::kUpdate)) == 0) return false;
  const plan::SqlHabits habits = plan::HabitsOf(plan, step);
  return habits.adds_up || (habits.keyless && (uses & use::kUpsert) != 0) ||
         !plan::NamesTable(plan, step, step.traits().scripts, table);
}

// Works out which steps a reset takes, and whether it may.
class Resetter {
 public:
  Resetter(const plan::Plan& plan, const State& state, const Warehouse& warehouse, bool force)
      : plan_(plan),
        state_(state),
        warehouse_(warehouse),
        force_(force),
        staging_(plan, state),
        staged_(staging_, state, warehouse.staging) {}

  OrRefusal<Reset> Decide(const std::vector<int>& named) {
    reset_.whole = named.empty();
    chosen_ = Flow(state_).Downstream(named);
    for (const int step : named) {
      if (!plan_.steps[step].has_watermark()) {
        return Refusal{.why = Why::kNoWindowsToReset, .step = plan_.steps[step].id};
      }
      chosen_[step] = true;
    }
    for (int step = 0; step < std::ssize(plan_.steps); ++step) {
      const bool kept =
          plan_.steps[step].traits().irreplaceable && std::ranges::count(named, step) == 0;
      chosen_[step] = plan_.steps[step].has_watermark() && (chosen_[step] || reset_.whole) && !kept;
      if (!chosen_[step]) continue;
      reset_.steps.push_back(step);
      for (std::string& table : EffectsAt(step).With(use::kTarget)) {
        emptied_.insert(std::move(table));
      }
    }
    if (auto refusal = CheckNothingRenamed()) return *refusal;
    if (auto refusal = CheckNothingDoubles()) return *refusal;
    if (auto refusal = CheckNothingIsLost()) return *refusal;
    if (auto refusal = CheckStaging()) return *refusal;
    if (auto refusal = CheckNothingConsumed()) return *refusal;
    return reset_;
  }

  StagingRecords Records(std::int64_t token) const {
    return staged_.RecordsAfterReset(emptied_, token);
  }

 private:
  const Effects& EffectsAt(int step) const { return state_.EffectsOf(plan_.steps[step].id); }

  // With `--force`, some refusals are only warnings.
  std::optional<Refusal> UnlessForced(Refusal refusal) {
    if (!force_) return refusal;
    reset_.warnings.push_back(std::move(refusal));
    return std::nullopt;
  }

  // A run asks about a rename only for enabled steps without a receipt, and a reset gives each one.
  std::optional<Refusal> CheckNothingRenamed() const {
    for (const std::string& gone : FindUnmatched(plan_, state_).receipts) {
      const std::vector<std::string> tables =
          state_.EffectsOf(gone).With(use::kAdds | use::kUpdate);
      for (const int index : reset_.steps) {
        const plan::Step& step = plan_.steps[index];
        const auto writes = [&](const std::string& table) {
          return (EffectsAt(index).Of(table) & use::kWrites) != 0;
        };
        if (!state_.Of(step.id).receipt.exists() && std::ranges::any_of(tables, writes)) {
          return Refusal{.why = Why::kPossibleRename, .steps = {step.id}, .others = {gone}};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Refusal> CheckNothingDoubles() {
    Refusal unknown{.why = Why::kUnknownWrites};
    Refusal elsewhere{.why = Why::kRowsElsewhere};
    for (const int index : reset_.steps) {
      const plan::Step& step = plan_.steps[index];
      // Its rows outlive a lost receipt.
      const bool loaded =
          HasLoaded(state_.Of(step.id).receipt) || !EffectsAt(index).With(use::kFilled).empty();
      if (!loaded || step.idempotent) continue;
      if (WritesUnnamedTables(state_, step)) unknown.steps.push_back(step.id);
      // A step that loads by the window must name its tables itself.
      const bool named =
          !EffectsAt(index).With(use::kTarget).empty() || !EffectsAt(index).binds_window;
      for (const auto& [name, uses] : EffectsAt(index).tables) {
        if ((uses & use::kWrites) == 0) continue;
        if (named && emptied_.contains(name)) continue;
        // Each window's `clear` makes room for its rows.
        if ((uses & use::kRewrites) != 0 && plan::NamesTable(plan_, step, step.clear, name))
          continue;
        const bool piles_up = staging_.WriteOf(index, name) == nullptr
                                  ? PilesUp(plan_, step, name, uses)
                                  : CarriesRowsOver(staging_, state_, index, name);
        if (!piles_up || !warehouse_.holds_rows(name)) continue;
        if (elsewhere.steps.empty() || elsewhere.steps.back() != step.id) {
          elsewhere.steps.push_back(step.id);
        }
        if (elsewhere.steps.size() == 1) elsewhere.tables.push_back(name);
      }
    }
    for (Refusal* refusal : {&elsewhere, &unknown}) {
      if (refusal->steps.empty()) continue;
      refusal->step = refusal->steps.front();
      if (auto refused = UnlessForced(std::move(*refusal))) return refused;
    }
    return std::nullopt;
  }

  // The first of the emptied tables that holds rows of the step.
  std::optional<std::string> SharedTable(const std::string& id, int index) const {
    for (const auto& [name, uses] : state_.EffectsOf(id).tables) {
      const bool staged = index >= 0 ? staging_.WriteOf(index, name) != nullptr &&
                                           !staging_.RoleOf(index).readers.empty()
                                     : (uses & use::kEmpty) != 0;
      if ((uses & (use::kAdds | use::kPart)) != 0 && !staged && emptied_.contains(name) &&
          warehouse_.holds_rows(name))
        return name;
    }
    return std::nullopt;
  }

  std::optional<Refusal> CheckNothingIsLost() {
    if (emptied_.empty()) return std::nullopt;
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const plan::Step& step = plan_.steps[index];
      const Receipt& receipt = state_.Of(step.id).receipt;
      const bool setup = state_.outline->steps[index].kind == StepKind::Setup;
      if (chosen_[index] || !(setup ? receipt.commits > 0 : HasLoaded(receipt))) continue;
      std::optional<Refusal> refusal;
      if (const auto table = SharedTable(step.id, index)) {
        refusal = Refusal{.why = setup ? Why::kEmptiesSetupRows : Why::kEmptiesOthersRows,
                          .step = step.id,
                          .tables = {*table}};
        if (setup) refusal = UnlessForced(*std::move(refusal));
      } else if (!setup && WritesUnnamedTables(state_, step)) {
        refusal = UnlessForced({.why = Why::kUnknownWrites, .step = step.id, .steps = {step.id}});
      }
      if (refusal) return refusal;
    }
    for (const std::string& id : FindUnmatched(plan_, state_).receipts) {
      if (!HasLoaded(state_.Of(id).receipt)) continue;
      if (const auto table = SharedTable(id, -1)) {
        return Refusal{.why = Why::kEmptiesGoneStepsRows, .step = id, .tables = {*table}};
      }
      if (!state_.EffectsOf(id).writes_unknown) continue;
      if (auto refusal = UnlessForced({.why = Why::kEmptiesGoneStepsRows, .step = id})) {
        return refusal;
      }
    }
    return std::nullopt;
  }

  // A step that deletes the rows that it has read gets them again only from the step that adds
  // them.
  std::optional<Refusal> CheckNothingConsumed() {
    const Flow flow(state_);
    for (const int index : reset_.steps) {
      const Effects& effects = EffectsAt(index);
      if (effects.With(use::kTarget).empty() ||
          !HasLoaded(state_.Of(plan_.steps[index].id).receipt))
        continue;
      for (const auto& [name, uses] : effects.tables) {
        const auto is_staged = [&, &table = name](const Stage& source) {
          return staging_.tables()[source.table].name == table;
        };
        if ((uses & use::kRead) == 0 || (uses & (use::kEmpty | use::kDelete)) == 0 ||
            (uses & use::kAdds) != 0 ||
            std::ranges::any_of(staging_.RoleOf(index).sources, is_staged)) {
          continue;
        }
        for (const int writer : flow.Of(name).writers) {
          const std::string& id = plan_.steps[writer].id;
          if (chosen_[writer] || (EffectsAt(writer).Of(name) & use::kAdds) == 0 ||
              !HasLoaded(state_.Of(id).receipt)) {
            continue;
          }
          if (auto refusal = UnlessForced({.why = Why::kResetWithoutStagingStep,
                                           .step = plan_.steps[index].id,
                                           .steps = {id},
                                           .tables = {name}})) {
            return refusal;
          }
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Refusal> CheckStaging() const {
    for (const int reader : staging_.order()) {
      if (!plan_.steps[reader].enabled) continue;
      const std::optional<Window> unread = chosen_[reader] ? std::nullopt : staged_.Unread(reader);
      for (const Stage& source : staging_.RoleOf(reader).sources) {
        const std::string& table = staging_.tables()[source.table].name;
        const std::string& stager = plan_.steps[source.step].id;
        if (source.guessed) continue;
        if (unread && emptied_.contains(table)) {
          return Refusal{.why = Why::kUnreadWindow,
                         .step = std::string(kResetId),
                         .steps = {plan_.steps[reader].id},
                         .others = {stager},
                         .tables = {table},
                         .window = *unread};
        }
        if (chosen_[reader] && !chosen_[source.step] && !staging_.CanRestage(source.step) &&
            HasLoaded(state_.Of(stager).receipt)) {
          return Refusal{.why = Why::kResetWithoutStagingStep,
                         .step = plan_.steps[reader].id,
                         .steps = {stager},
                         .tables = {table}};
        }
      }
    }
    return std::nullopt;
  }

  const plan::Plan& plan_;
  const State& state_;
  const Warehouse& warehouse_;
  const bool force_;
  const Staging staging_;
  const Staged staged_;

  std::vector<bool> chosen_;
  std::set<std::string> emptied_;
  Reset reset_;
};

// The steps of the request that is waiting, under the ids that they have now.
std::vector<std::string> WaitingSteps(const plan::Plan& plan, const State& state) {
  const std::set<std::string> asked =
      absl::StrSplit(state.Of(kResetId).receipt.note, '\n', absl::SkipEmpty());
  std::set<std::string> ids = asked;
  for (const plan::Step& step : plan.steps) {
    for (const std::string& former : step.was) {
      if (ids.erase(former) > 0) ids.insert(step.id);
    }
  }
  return {ids.begin(), ids.end()};
}

}  // namespace

OrRefusal<Reset> AskReset(const plan::Plan& plan, const State& state, const Warehouse& warehouse,
                          const ResetRequest& request, const DrawToken& token) {
  const StepState& waiting = state.Of(kResetId);
  std::vector<std::string> names = request.steps;
  if (!names.empty()) std::ranges::move(WaitingSteps(plan, state), std::back_inserter(names));
  OrRefusal<std::vector<int>> resolved = ResolveSteps(state, names);
  if (const auto* refusal = std::get_if<Refusal>(&resolved)) return *refusal;
  auto& named = std::get<std::vector<int>>(resolved);
  if (waiting.receipt.exists() && waiting.receipt.note.empty()) named.clear();

  const bool force = request.force || waiting.receipt.parts != 0;
  OrRefusal<Reset> decided = Resetter(plan, state, warehouse, force).Decide(named);
  if (auto* reset = std::get_if<Reset>(&decided)) {
    reset->amendment.action = schemas::Action::AskReset;
    for (const int step : named) reset->amendment.steps.push_back(plan.steps[step].id);
    Receipt receipt = Moved(waiting, token());
    receipt.note = absl::StrJoin(reset->amendment.steps, "\n");
    receipt.parts = force ? 1 : 0;
    reset->amendment.changes.push_back({std::string(kResetId), std::move(receipt)});
  }
  return decided;
}

OrRefusal<Reset> CarryOutReset(const plan::Plan& plan, const State& state,
                               const Warehouse& warehouse, const DrawToken& token) {
  const OrRefusal<std::vector<int>> named = ResolveSteps(state, WaitingSteps(plan, state));
  if (const auto* refusal = std::get_if<Refusal>(&named)) return *refusal;
  Resetter resetter(plan, state, warehouse, state.Of(kResetId).receipt.parts != 0);
  OrRefusal<Reset> decided = resetter.Decide(std::get<std::vector<int>>(named));
  auto* reset = std::get_if<Reset>(&decided);
  if (reset == nullptr) return decided;
  reset->amendment.action = schemas::Action::Reset;
  for (const int step : reset->steps) {
    const std::string& id = plan.steps[step].id;
    // A step without a receipt gets one too, so that another host's first attempt at it loses.
    const Receipt moved = Moved(state.Of(id), token());
    if (!reset->whole) reset->amendment.steps.push_back(id);
    reset->amendment.changes.push_back({id,
                                        {.counter = moved.counter,
                                         .token = moved.token,
                                         .commits = moved.commits + 1,
                                         .reset_counter = moved.counter}});
  }
  if (!reset->steps.empty()) {
    reset->records = resetter.Records(reset->amendment.changes.front().receipt.token);
  }
  reset->amendment.changes.push_back({std::string(kResetId)});
  return decided;
}

std::vector<int> RewoundToStart(const plan::Plan& plan, const State& state,
                                const std::vector<Finding>& findings) {
  std::map<std::string_view, const Finding*> by_step;
  for (const Finding& finding : findings) by_step.emplace(finding.step, &finding);
  // A warehouse from before a rename has the receipt under the former id. A `reconcile` that was
  // killed may have adopted that already.
  const auto carries_on = [&](const std::string& former) {
    const auto found = by_step.find(former);
    return (found == by_step.end() ? state.Of(former).receipt : found->second->found)
        .watermark.has_value();
  };
  std::vector<int> steps;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::Step& step = plan.steps[index];
    const auto found = by_step.find(step.id);
    if (found != by_step.end() && found->second->verdict == schemas::Verdict::Rewound &&
        !found->second->found.watermark && state.Of(step.id).receipt.watermark &&
        std::ranges::none_of(step.was, carries_on)) {
      steps.push_back(index);
    }
  }
  return steps;
}

std::vector<std::string> TablesToFindEmpty(const plan::Plan& plan, const State& state, int step) {
  std::vector<std::string> tables;
  const plan::Step& planned = plan.steps[step];
  for (const auto& [name, uses] : state.EffectsOf(planned.id).tables) {
    const bool target = (uses & use::kTarget) != 0 && (uses & use::kEmpty) == 0;
    const bool rebuilt = Rebuilds(uses) && CarriesRowsOver(Staging(plan, state), state, step, name);
    if (target || rebuilt || PilesUp(plan, planned, name, uses)) tables.push_back(name);
  }
  return tables;
}

bool WritesUnnamedTables(const State& state, const plan::Step& step) {
  return state.EffectsOf(step.id).writes_unknown && !step.idempotent;
}

}  // namespace windlass::replay
