#include "tests/simulation/universe.h"

#include <algorithm>

#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

// Truthful operators do the work that they `complete`. It joins the command's own transaction, so
// that a killed command leaves no work of theirs half accounted for.
void AddWorkByHand(const Universe& universe, Transaction& transaction) {
  const Errand& errand = *transaction.errand;
  const Draft& draft = universe.author.drafts()[errand.by_hand];
  for (const database::ReceiptMove& move : transaction.moves) {
    if (DraftOf(move.step) < 0) continue;  // a staging record
    const Receipt& old = universe.warehouse.contents().ReceiptOf(move.step);

    Change change{.table = errand.by_hand, .value = static_cast<int>(Origin::kByHand)};
    change.window = {old.watermark.value_or(draft.start), *errand.completed_to};
    if (old.pending) change.window = old.window;
    if (old.pending && old.window.end <= old.watermark)
      change.value = static_cast<int>(Origin::kRestated);
    change.staging = draft.staging;
    if (draft.work == Work::kUpsert) change.kind = Change::Kind::kUpsert;
    if (draft.work == Work::kStage) change.kind = Change::Kind::kStage;
    if (draft.phase == plan::Phase::kSetup) {
      change = {Change::Kind::kSetUp, errand.by_hand, draft.version};
    }
    if (draft.report()) change = {Change::Kind::kPrepare, errand.by_hand, errand.by_hand_part};
    transaction.changes.push_back(change);
  }
}

}  // namespace

Universe::Universe(std::uint64_t seed) : dice(seed), sqlite(dice.OneIn(8)) {
  hosts[0].name = "one";
  hosts[1].name = "two";
  hosts[1].skew = dice.Between(-20, 20) * kSecond;
  faults = {Fault::kKill};
  for (auto kind = static_cast<int>(Fault::kKill); kind <= static_cast<int>(Fault::kFatalError);
       ++kind) {
    if (dice.OneIn(static_cast<Fault>(kind) == Fault::kFailover ? 6 : 2)) {
      faults.push_back(static_cast<Fault>(kind));
    }
  }
  snapshot_interval = dice.Among({7, 30, 100});
  sync_interval = dice.Among({0, 1, 1000}) * kSecond;
  chain_after = dice.Among({0, 0, 0, 4});
  clock_offset = kPlanStart + dice.Between(0, 150) * kSecond;
}

void Universe::JumpClock() {
  const Duration jump = dice.Between(-120, 120) * kSecond;
  clock_offset += jump;
  ++counts["clock jumps"];
  WL_TRACE("! the clock jumps by {}s", jump / kSecond);
}

void Universe::CrashWarehouse() {
  const size_t all = warehouse.log().size();
  const size_t kept = warehouse.durable() + dice.Below(all - warehouse.durable() + 1);
  ++counts[kept < all ? "warehouse crashes that lost commits" : "warehouse crashes"];
  WL_TRACE("! the warehouse crashes, and keeps {} of {} commits", kept, all);
  ++crashes;
  warehouse.Restart(kept);
  for (Execution& execution : executions) {
    execution.began_at = std::min(execution.began_at, kept);
  }
}

void Universe::Restore(size_t commits) {
  WL_TRACE("! the warehouse goes back to {} of {} commits", commits, warehouse.log().size());
  ++counts[commits == 0 ? "warehouses swapped" : "warehouses restored"];
  ++upheavals;
  ++restores;
  warehouse.Restart(commits);
  for (Execution& execution : executions) {
    if (execution.began_at <= commits) continue;
    execution.effective = false;
    execution.harmless = true;
  }
}

void Universe::CutPower(Host& host) {
  Disk& disk = host.disk;
  const size_t kept = disk.synced() + dice.Below(disk.size() - disk.synced() + 1);
  ++counts[kept < disk.size() ? "power cuts that lost events" : "power cuts"];
  WL_TRACE("! {} loses power, and keeps {} of {} writes", host.name, kept, disk.size());
  disk.Keep(kept);
}

void Universe::RunOtherPlans(bool all) {
  const plan::Plan& plan = *author.plan();
  Transaction transaction;
  if (!all) transaction.durability = database::Durability::kLater;
  const Time now = Clock(hosts[0]);
  const Watermarks& before = warehouse.contents().of_others;
  for (const std::string& other : plan.follows) {
    std::map<std::string, Time>& steps = transaction.of_others[other];
    for (const std::string_view name : kOthersSteps) {
      if (!all && dice.OneIn(6)) continue;
      const std::string step(name);
      const Time watermark = all ? now + kDay : now - dice.Between(0, 60) * kSecond;
      const bool known = before.contains(other) && before.at(other).contains(step);
      steps[step] = std::max(watermark, known ? before.at(other).at(step) : kPlanStart);
      WL_TRACE("! {} of {} is at {}", step, other, steps[step] / kSecond);
    }
  }
  if (!plan.environment.empty()) {
    ++counts["runs beside another environment"];
    for (const std::string_view step : kOthersSteps) {
      transaction.of_others["upstream"][std::string(step)] = now + kDay;
    }
    for (const plan::Step& step : plan.steps) transaction.of_others["simulated"][step.id] = now;
  }
  if (!transaction.of_others.empty()) warehouse.Commit(std::move(transaction));
}

void Universe::Commit(Transaction transaction) {
  if (transaction.errand->by_hand >= 0 && transaction.errand->completed_to)
    AddWorkByHand(*this, transaction);
  WL_TRACE("    commit {} by {}{}", warehouse.log().size() + 1, transaction.errand->host->name,
           transaction.durability == database::Durability::kLater ? ", not yet durable" : "");
  for (const auto& [step, from_counter, from_token, to] : transaction.moves) {
    WL_TRACE("      {} {} -> {} watermark={} gaps={}{}", step, from_counter, to.counter,
             to.watermark.value_or(0) / kSecond, to.gaps.size(), to.pending ? " pending" : "");
    transaction.errand->committed.emplace(step, to.token);
  }
  CheckBeforeCommit(*this, transaction);
  ++upheavals;
  ++transaction.errand->upheavals;

  warehouse.Commit(std::move(transaction));
  for (const database::ReceiptMove& move : warehouse.log().back().moves) {
    if (Resets(move)) reset_at[DraftOf(move.step)] = upheavals;
    if (move.to.exists()) CheckTiling(*this, move.step);
  }
}

std::vector<Execution*> Universe::ExecutionsOf(int draft) {
  const std::int64_t epoch = warehouse.contents().TableOf(draft).epoch;
  std::vector<Execution*> found;
  for (Execution& execution : executions) {
    if (execution.draft == draft && execution.epoch == epoch) found.push_back(&execution);
  }
  return found;
}

}  // namespace windlass::simulation
