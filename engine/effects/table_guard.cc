#include "engine/effects/table_guard.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "engine/effects/analysis.h"
#include "engine/effects/receipt_guard.h"
#include "engine/messages.h"
#include "plan/sql_habits.h"
#include "replay/graph.h"

namespace windlass::engine {
namespace {

using TableNames = std::vector<std::string>;

// Stands before the identity of a table that was found missing, or made anew and empty.
constexpr std::string_view kLostTable = "lost ";

// `discard` moves a watermark too, over a gap.
bool HasLoadedTime(const plan::Step& step, const Receipt& receipt) {
  Duration loaded = receipt.watermark.value_or(step.start) - step.start;
  for (const Window gap : receipt.gaps) loaded -= gap.end - gap.begin;
  return loaded > 0;
}

class TableGuard {
 public:
  explicit TableGuard(Invocation& invocation)
      : plan_(invocation.context().plan),
        state_(invocation.state()),
        keeper_(invocation.effects()),
        warehouse_(invocation.warehouse()) {
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      const plan::Step& step = plan_.steps[i];
      const bool setup = step.phase == plan::Phase::kSetup;
      const bool just_ran =
          state_.unfinished() != nullptr && state_.Of(step.id).receipt.load == state_.load->number;
      if (!step.enabled || (setup && !just_ran)) continue;
      for (const auto& [name, uses] : keeper_.steps()[i].best.tables) {
        if (!setup && (uses & use::kDelete) != 0 && (uses & use::kAdds) != 0) {
          deleters_[name].push_back(&step);
        }
        if ((uses & use::kDelete) != 0) shrunk_.insert(name);
        if ((uses & (use::kEmpty | use::kEmptyProject)) == 0) continue;
        (setup ? just_emptied_ : emptied_).insert(name);
      }
    }
  }

  // What is wrong with the step's tables, as a sentence; empty if nothing is.
  absl::StatusOr<std::string> Fault(int index) {
    const plan::Step& step = plan_.steps[index];
    const EffectsKeeper::Step& own = keeper_.steps()[index];
    const Receipt& receipt = state_.Of(step.id).receipt;
    if (!HasLoadedTime(step, receipt) || !LoadsOnce(step, own.best)) return "";
    if (own.stored && own.record.reset_counter != receipt.reset_counter) return "";
    // An earlier version kept no record, and a kill may leave one behind the step's commits. A
    // query makes its table in its first window.
    const plan::Traits traits = step.traits();
    const bool query = !traits.scripts.empty() || !traits.source_scripts.empty();
    const bool moved = own.stored && own.record.digest != own.digest;
    if (!own.record.loaded && traits.into != nullptr && query) {
      for (const std::string& table : own.best.With(use::kTarget)) {
        if ((own.best.Of(table) & use::kAdds) != 0 && !Exempt(table) && !keeper_.Find(table)) {
          return fmt::format("its table `{}` is missing", table);
        }
      }
    }
    TableNames left;
    for (const std::string& table : BuiltUp(own.record.seen)) {
      if (!moved || own.record.identities.contains(table) || own.best.Of(table) != 0) continue;
      WL_ASSIGN(const bool holds, keeper_.HoldsRows(warehouse_, table));
      if (holds && !Exempt(table)) left.push_back(table);
    }
    for (const auto& [table, identity] : own.record.identities) {
      if (just_emptied_.contains(table) && !emptied_.contains(table) && own.best.Of(table) != 0) {
        WL_TRY(WarnIfEmptied(step, table));
      }
      if (Exempt(table)) continue;
      const bool named =
          (own.found.effects.Of(table) & (use::kAdds | use::kUpdate | use::kTarget)) != 0;
      if (!named &&
          (own.record.digest != own.digest || (own.record.seen.Of(table) & use::kTarget) != 0)) {
        left.push_back(table);
        continue;
      }
      const sql::Relation* now = keeper_.Find(table);
      if (now == nullptr && named) return fmt::format("its table `{}` is missing", table);
      if (now == nullptr) continue;
      // Where a new table cannot be told from the old, an empty one that no step deletes from is.
      const bool repeats = keeper_.catalog().identities_repeat;
      const bool same = now->identity == identity ||
                        (!repeats && fmt::format("{}{}", kLostTable, now->identity) == identity);
      if (same && (!repeats || shrunk_.contains(table))) continue;
      if (!same && identity.starts_with(kLostTable)) {
        return fmt::format("its table `{}` was made anew while the step did not run", table);
      }
      WL_ASSIGN(const bool holds, keeper_.HoldsRows(warehouse_, table));
      if (holds) continue;
      return fmt::format("its table `{}` has been {}, and is empty", table,
                         same ? "emptied or made anew" : "made anew");
    }
    return left.empty() ? "" : FaultOfMove(step, own, left);
  }

  // Takes the step's present tables for its own, also before its first commit, which a kill may
  // follow.
  absl::Status Adopt(int index, bool accepted) {
    EffectsKeeper::Step& own = keeper_.steps()[index];
    const Receipt& receipt = state_.Of(plan_.steps[index].id).receipt;
    // A load that was cut short could not note what it filled.
    bool look = accepted || !own.record.loaded || own.record.digest != own.digest ||
                state_.unfinished() != nullptr;
    keeper_.Update(index);
    std::erase_if(own.record.identities, [&](const auto& filled) {
      const auto& [table, identity] = filled;
      const sql::Relation* now = keeper_.Find(table);
      const bool same = now != nullptr && now->identity == identity && own.best.Of(table) != 0;
      if (same && !accepted) return false;
      own.record.seen.tables[table] &= ~use::kFilled;
      return own.dirty = look = true;
    });
    if (own.dirty || accepted) keeper_.MarkDirty(index);
    const bool loaded = HasLoadedTime(plan_.steps[index], receipt);
    return look && loaded ? keeper_.NoteFilled(warehouse_, index) : absl::OkStatus();
  }

  // For a step that does not run now. Another may fill its table, and hide that the rows are gone.
  absl::Status RememberLosses(int index) {
    EffectsKeeper::Step& own = keeper_.steps()[index];
    for (auto& [table, identity] : own.record.identities) {
      const sql::Relation* now = keeper_.Find(table);
      if (just_emptied_.contains(table) && !emptied_.contains(table)) {
        WL_TRY(WarnIfEmptied(plan_.steps[index], table));
      }
      if (emptied_.contains(table) || identity.starts_with(kLostTable) ||
          (now != nullptr && now->identity == identity &&
           (!keeper_.catalog().identities_repeat || shrunk_.contains(table)))) {
        continue;
      }
      WL_ASSIGN(const bool holds, keeper_.MayHoldRows(warehouse_, table));
      if (holds) continue;
      identity.insert(0, kLostTable);
      keeper_.MarkDirty(index);
    }
    return absl::OkStatus();
  }

 private:
  bool Exempt(const std::string& table) const {
    return emptied_.contains(table) || just_emptied_.contains(table);
  }

  absl::Status WarnIfEmptied(const plan::Step& step, const std::string& table) {
    WL_ASSIGN(const bool holds, keeper_.HoldsRows(warehouse_, table));
    if (holds) return absl::OkStatus();
    log::Warning(
        "a setup step has emptied `{}`, and `{}` goes on from its watermark; `{}` loads the "
        "earlier rows again",
        table, step.id, HintWithSteps("reset", {step.id}, true));
    return absl::OkStatus();
  }

  // Whether a step empties the table, or its share of it, in every load.
  bool IsRefilled(const std::string& table) const {
    const auto found = deleters_.find(table);
    const auto empties_share = [&](const plan::Step* step) {
      return plan::EmptiesShareOf(plan_, *step, table);
    };
    return emptied_.contains(table) ||
           (found != deleters_.end() && std::ranges::any_of(found->second, empties_share));
  }

  // Whether its next run leaves out rows that it has loaded. One that copies everything does not.
  bool LoadsOnce(const plan::Step& step, const Effects& effects) const {
    const plan::Traits traits = step.traits();
    if (traits.runs_program) return true;
    if (KeepsOwnTables(traits)) return !traits.builds.empty() && !traits.timeless;
    return effects.binds_window || effects.reads_unknown ||
           (traits.scripts.empty() && traits.source_scripts.empty()) ||
           std::ranges::any_of(effects.tables, [this](const auto& table) {
             return (table.second & use::kRead) != 0 && IsRefilled(table.first);
           });
  }

  // The step no longer writes the tables `left`, which hold its rows.
  absl::StatusOr<std::string> FaultOfMove(const plan::Step& step, const EffectsKeeper::Step& own,
                                          const TableNames& left) {
    TableNames full;
    TableNames empty;
    for (const std::string& table : BuiltUp(own.best)) {
      if (BuildsUp(own.record.seen.Of(table)) || emptied_.contains(table)) continue;
      WL_ASSIGN(const bool holds, keeper_.HoldsRows(warehouse_, table));
      (holds ? full : empty).push_back(table);
    }
    if (!empty.empty() && full.size() < left.size()) {
      return fmt::format("its rows went into {}, and it now loads into `{}`, which is {}",
                         Names(left), empty[0], keeper_.Find(empty[0]) ? "empty" : "missing");
    }
    if (!full.empty() && keeper_.Find(left[0]) != nullptr) {
      log::Warning("`{}` now loads into {}; what it has loaded so far went into {}", step.id,
                   Names(full), Names(left));
    }
    return "";
  }

  const plan::Plan& plan_;
  const replay::State& state_;
  EffectsKeeper& keeper_;
  database::Connection& warehouse_;
  std::set<std::string> emptied_;       // by a step in every load
  std::set<std::string> shrunk_;        // a step deletes some of its rows
  std::set<std::string> just_emptied_;  // by a setup step of the unfinished load
  std::map<std::string, std::vector<const plan::Step*>> deleters_;  // that also add, by table
};

}  // namespace

bool IsSetupDue(const replay::State& state) {
  const auto is_setup = [](const replay::Planned& step) {
    return step.kind == replay::StepKind::Setup;
  };
  if (std::ranges::none_of(state.outline->steps, is_setup)) return false;
  const replay::Graph graph(state);
  return std::ranges::any_of(graph.nodes(), [&](const replay::Node& node) {
    return is_setup(graph.PlannedOf(node)) && graph.IsOutdated(state, node);
  });
}

absl::Status GuardTables(Invocation& invocation, const GuardedSteps& steps) {
  if (invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  TableGuard guard(invocation);
  std::vector<int> sound;
  std::vector<std::string> changed;
  std::vector<std::string> causes;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const plan::Step& step = plan.steps[i];
    const bool accepted = steps.accepted.contains(step.id);
    if (!step.has_watermark()) continue;
    WL_TRY(ForgetLostInput(invocation, i));
    if (!accepted && !(step.enabled && (steps.all || steps.only.contains(step.id)))) {
      WL_TRY(guard.RememberLosses(i));
      continue;
    }
    WL_ASSIGN(const std::string fault, accepted ? std::string() : guard.Fault(i));
    if (fault.empty()) {
      sound.push_back(i);
      continue;
    }
    changed.push_back(step.id);
    constexpr size_t kMostCauses = 10;
    if (causes.size() == kMostCauses) continue;
    causes.push_back(fmt::format("`{}` has loaded up to {}, but {}", step.id,
                                 FormatTime(*invocation.state().Of(step.id).receipt.watermark),
                                 fault));
  }
  if (changed.empty()) {
    for (const int i : sound) WL_TRY(guard.Adopt(i, steps.accepted.contains(plan.steps[i].id)));
    return invocation.effects().Save(invocation.warehouse());
  }
  return NeedsOperator(Diagnostic{
      .headline = fmt::format("the table of {} has changed, and lacks the rows loaded so far",
                              Names(changed)),
      .cause = absl::StrJoin(causes, "\n"),
      .safe = "no rows were loaded",
      .next = fmt::format("if that is a mistake, put the table, the plan or `--var` back;\n"
                          "or `{}` to load it again from the start;\n"
                          "or `{}` to go on from the watermark, with the table as it is",
                          HintWithSteps("reset", changed, true),
                          HintWithSteps("accept", changed, false))}
                           .Text());
}

}  // namespace windlass::engine
