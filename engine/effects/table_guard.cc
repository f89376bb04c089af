#include "engine/effects/table_guard.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/hint.h"
#include "base/log.h"
#include "engine/actions.h"
#include "engine/effects/analysis.h"
#include "engine/messages.h"
#include "engine/operator/operator.h"
#include "engine/refusals.h"
#include "plan/sql_habits.h"
#include "replay/amend.h"
#include "replay/clears.h"
#include "replay/graph.h"
#include "replay/reset.h"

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

std::string HintWithSteps(const std::string& command, std::vector<std::string> words, bool yes) {
  words.insert(words.begin(), command);
  if (yes) words.emplace_back("--yes");
  return Hint(words);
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

// An earlier version left no records, but it did leave the head of its journal.
absl::StatusOr<bool> HasOnlyHeads(Invocation& invocation) {
  const replay::State& state = invocation.state();
  const auto known = [](const replay::StepState& step) {
    return step.highest_counter > 0 && step.id != replay::kResetId;
  };
  if (invocation.effects().has_records() || std::ranges::any_of(state.steps, known)) return false;
  WL_ASSIGN(const database::Receipts found, invocation.warehouse().receipts().Read(false));
  return std::ranges::any_of(
      found.heads, [&state](const auto& head) { return head.first != state.binding.journal; });
}

// The tables that hold rows, and to which the step would add what it has loaded before.
absl::StatusOr<TableNames> TablesAtRisk(Invocation& invocation, int step) {
  const replay::State& state = invocation.state();
  const replay::Staging staging(invocation.context().plan, state);
  WarehouseQuestions questions(invocation);
  TableNames tables = replay::TablesThatDouble(staging, state, step);
  std::erase_if(tables, std::not_fn(questions.warehouse().holds_rows));
  WL_TRY(questions.status());
  return tables;
}

absl::Status GuardForgotten(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const plan::Step& step = plan.steps[i];
    const EffectsRecord& record = invocation.effects().steps()[i].record;
    if (!step.enabled || !record.forgotten || invocation.state().Of(step.id).receipt.exists() ||
        ParseTime(record.digest) <= step.start) {
      continue;
    }
    WL_ASSIGN(TableNames tables, TablesAtRisk(invocation, i));
    std::erase_if(tables, [&](const auto& table) { return !record.identities.contains(table); });
    if (tables.empty()) continue;
    return NeedsOperator(Diagnostic{
        .headline =
            fmt::format("`{}` was forgotten, and would load its rows a second time", step.id),
        .place = fmt::format("{}:{}", plan.file, step.line),
        .cause = fmt::format("it had loaded {} up to {}", Names(tables), record.digest),
        .safe = "nothing was loaded",
        .next = fmt::format("give it the line `start = {}`, to go on from there;\n"
                            "or `{}` to empty its tables and load them again;\n"
                            "or delete its old rows, and run `{}`",
                            record.digest, HintWithSteps("reset", {step.id}, true),
                            HintWithSteps("accept", {step.id, "--force"}, false))}
                             .Text());
  }
  return absl::OkStatus();
}

// Whether the plan itself takes rows out of the table, and a step that has loaded reads it.
bool HasPassedRowsOn(const Invocation& invocation, const std::string& table) {
  bool drained = false;
  bool read = false;
  for (const plan::Step& step : invocation.context().plan.steps) {
    const Uses uses = invocation.state().EffectsOf(step.id).Of(table);
    drained = drained || (uses & use::kEmpty) != 0 ||
              (uses & (use::kDelete | use::kAdds)) == use::kDelete;
    read = read || ((uses & use::kRead) != 0 && invocation.state().Of(step.id).receipt.watermark);
  }
  return drained && read;
}

// A step without a receipt loads from its start. If its tables are empty, the files that it has
// loaded before its receipt was lost are new again.
absl::Status ForgetLostInput(Invocation& invocation, int index) {
  const plan::Plan& plan = invocation.context().plan;
  const plan::Step& step = plan.steps[index];
  if (invocation.recorder().previewing() || !RecordsItsInput(step) ||
      invocation.state().Of(step.id).receipt.exists()) {
    return absl::OkStatus();
  }
  database::Connection& warehouse = invocation.warehouse();
  const Effects& effects = invocation.effects().steps()[index].best;
  for (const std::string& table : effects.With(use::kAdds)) {
    if (HasPassedRowsOn(invocation, table)) return absl::OkStatus();
    WL_ASSIGN(const bool holds, invocation.effects().MayHoldRows(warehouse, table));
    if (holds) return absl::OkStatus();
  }
  const absl::Cleanup roll_back = [&warehouse] { warehouse.Rollback(); };
  WL_TRY(warehouse.Begin(database::Durability::kLater));
  WL_TRY(ForgetInput(plan, step, warehouse));
  // Another host's records commit with its receipt. So if those were dropped, this sees that.
  WL_ASSIGN(const std::int64_t token, warehouse.receipts().TokenOf(step.id));
  return token == 0 ? warehouse.Commit() : absl::OkStatus();
}

// `accept` lets a step without a receipt load from its start, which must not double its rows.
absl::Status GuardAccepting(Invocation& invocation, const std::set<std::string>& accepted) {
  if (invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  WL_ASSIGN(const bool only_heads, HasOnlyHeads(invocation));
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const plan::Step& step = plan.steps[i];
    if (!accepted.contains(step.id) || invocation.state().Of(step.id).receipt.exists() ||
        !(only_heads || invocation.effects().steps()[i].record.ran())) {
      continue;
    }
    WL_ASSIGN(const TableNames tables, TablesAtRisk(invocation, i));
    if (tables.empty() && !replay::WritesUnnamedTables(invocation.state(), step)) continue;
    return BadInput(Diagnostic{
        .headline = fmt::format("`{}` would load its rows a second time", step.id),
        .place = fmt::format("{}:{}", plan.file, step.line),
        .cause = fmt::format("it has no receipt, so it loads from its start, and {}",
                             tables.empty() ? "nothing shows what it writes"
                                            : "it adds to the rows in " + Names(tables)),
        .safe = "nothing was changed",
        .next = fmt::format("`{}` empties its tables and loads them again;\nor, if they hold none "
                            "of its rows from its `start` on, add `--force`",
                            HintWithSteps("reset", {step.id}, true))}
                        .Text());
  }
  return absl::OkStatus();
}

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

absl::Status GuardReceipts(Invocation& invocation) {
  if (invocation.warehouse().witness() == nullptr) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  EffectsKeeper& keeper = invocation.effects();
  WL_TRY(GuardForgotten(invocation));
  WL_ASSIGN(const bool only_heads, HasOnlyHeads(invocation));
  std::vector<std::string> lost;
  std::set<std::string> full;
  bool unknown = false;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    const EffectsKeeper::Step& own = keeper.steps()[i];
    if (!step.enabled || !step.has_watermark() || !(only_heads || own.record.ran()) ||
        own.record.forgotten || invocation.state().Of(step.id).receipt.exists()) {
      continue;
    }
    lost.push_back(step.id);
    unknown = unknown || (own.best.writes_unknown && !only_heads);
    for (const std::string& table : own.best.With(use::kAdds | use::kUpdate)) {
      if ((own.best.Of(table) & use::kView) != 0) continue;  // its tables are listed too
      WL_ASSIGN(const bool holds, keeper.HoldsRows(invocation.warehouse(), table));
      if (holds) full.insert(table);
    }
  }
  // Into empty tables, loading from the start is right.
  if (full.empty() && !unknown) return absl::OkStatus();
  // Another host may have begun to load since the receipts were read. A step's first move finds
  // that.
  WL_ASSIGN(const database::Receipts now, invocation.warehouse().receipts().Read(false));
  std::erase_if(lost, [&now](const std::string& id) { return now.by_step.contains(id); });
  if (lost.empty() || (only_heads && !now.by_step.empty())) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline = fmt::format("the warehouse has lost the receipts of {}", Names(lost)),
      .cause = fmt::format(
          "it shows that the plan has loaded before, and nothing says how far; loading from "
          "the start would {}",
          full.empty() ? "do that work again"
                       : "add to the rows in " + Names({full.begin(), full.end()})),
      .safe = "nothing was loaded",
      .next =
          fmt::format("restore `windlass_receipts` from a backup;\nor `windlass reset --yes` to "
                      "empty the tables and load them again;\nor `{}` to load from the start "
                      "into the tables as they are, which is right for steps with `key`",
                      HintWithSteps("accept", lost, false))}
                           .Text());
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

absl::StatusOr<std::string> Accept(const Context& context, const std::vector<std::string>& steps,
                                   bool force) {
  std::vector<std::string> ids;
  for (const plan::Step& step : context.plan.steps) {
    if (step.has_watermark()) ids.push_back(step.id);
  }
  GuardedSteps guarded{.all = false};
  for (const std::string& name : steps) {
    WL_ASSIGN(std::string id, UnlessRefused(context.plan, {}, replay::ResolveStep(name, ids)));
    guarded.accepted.insert(std::move(id));
  }
  return Operate(
      context, "accept", false, [&](Invocation& invocation) -> absl::StatusOr<std::string> {
        WL_TRY(invocation.Settle());
        WL_TRY(invocation.FollowRenames(true));
        if (!force) WL_TRY(GuardAccepting(invocation, guarded.accepted));
        std::string answer;
        for (const std::string& id : guarded.accepted) {
          const std::optional<Time> watermark = invocation.state().Of(id).receipt.watermark;
          answer += fmt::format("`{}` goes on from {}, into its tables as they are.\n", id,
                                watermark ? FormatTime(*watermark) : "its start");
        }
        WL_TRY(invocation.Amend({.action = schemas::Action::Reconcile,
                                 .steps = {guarded.accepted.begin(), guarded.accepted.end()},
                                 .note = answer}));
        absl::Status stored = GuardTables(invocation, guarded);
        if (stored.ok()) stored = invocation.Flush();
        if (!stored.ok()) return Unreachable(context.plan.warehouse, stored);
        return answer;
      });
}

}  // namespace windlass::engine
