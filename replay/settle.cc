#include "replay/settle.h"

#include <algorithm>
#include <unordered_map>

#include "replay/graph.h"
#include "replay/move.h"

namespace windlass::replay {
namespace {

class StepsById {
 public:
  StepsById(const plan::Plan& plan, const State& state) : outline_(*state.outline) {
    steps_.reserve(plan.steps.size());
    for (const plan::Step& step : plan.steps) steps_.emplace(step.id, &step);
  }
  void AddFormerId(const std::string& id, const plan::Step& step) { steps_.emplace(id, &step); }

  // A partition's step is its cube.
  const plan::Step* Find(std::string_view id) const {
    const auto found = steps_.find(Identify(outline_, id).planned_id);
    return found == steps_.end() ? nullptr : found->second;
  }

 private:
  const Outline& outline_;
  std::unordered_map<std::string_view, const plan::Step*> steps_;
};

// A command that has only ever failed leaves a receipt that stands for nothing.
bool StandsForWork(const Receipt& receipt) {
  return receipt.commits > 0 || receipt.watermark || receipt.pending;
}

std::vector<std::string> FormerReceipts(const StepsById& steps, const State& state,
                                        const plan::Step& step) {
  std::vector<std::string> ids;
  std::ranges::copy_if(step.was, std::back_inserter(ids), [&](const std::string& id) {
    return steps.Find(id) == nullptr && StandsForWork(state.Of(id).receipt);
  });
  return ids;
}

bool IsUntried(const State& state, const StepState& step) {
  return state.unfinished() != nullptr && step.load != state.load->number &&
         step.highest_counter == step.receipt.counter;
}

// Whether `found` is the move of an attempt that used the load's token and left no event.
bool IsLostStart(const State& state, const StepState& step, const Receipt& found) {
  return IsUntried(state, step) && found.token == state.load_token &&
         found.counter == step.receipt.counter + 1 && found.commits == step.receipt.commits + 1;
}

std::optional<Finding> Judge(const State& state, const std::string& id, const Receipt& found,
                             const plan::Step* planned, bool same_warehouse) {
  using schemas::Verdict;
  const StepState& step = state.Of(id);
  const Receipt& ours = step.receipt;
  if (found.SameMove(ours) && !step.proposed) return std::nullopt;
  Finding finding{.step = id, .found = found};
  finding.start = planned != nullptr ? planned->start : found.window.begin;
  if (step.proposed ? found.SameMove(*step.proposed) : IsLostStart(state, step, found)) {
    finding.verdict = Verdict::Committed;
  } else if (found.SameMove(ours)) {
    finding.verdict = step.work_ended ? Verdict::Committed : Verdict::NotCommitted;
    if (step.work_ended) finding.repair = step.proposed;
  } else if (found.watermark > ours.watermark ||
             (same_warehouse && found.counter >= ours.counter) || !ours.exists()) {
    finding.verdict = Verdict::Adopted;
  } else if (planned == nullptr) {
    finding.verdict = Verdict::Dropped;
  } else if (same_warehouse &&
             (found.counter > step.durable_counter ||
              (found.counter == step.durable_counter && found.token == step.durable_token))) {
    finding.verdict = Verdict::Lost;
    // What a command did is not undone with its receipt.
    if (!planned->atomic() && !found.pending && (ours.pending || ours.commits > found.commits)) {
      Receipt& pending = finding.repair.emplace(found);
      pending.counter = step.highest_counter + 1;
      pending.token = 0;
      pending.load = ours.load;
      pending.window = ours.window;
      pending.pending = true;
      if (!ours.window.empty() && found.watermark >= ours.window.end) {
        pending.restated = {ours.restated.begin, ours.window.begin};
      }
    }
  } else {
    finding.verdict = Verdict::Rewound;
  }
  return finding;
}

}  // namespace

bool UsesLoadToken(const State& state, const StepState& step, const plan::Step& planned) {
  // A report that was cut short is refreshed in full, which only its start can tell.
  return planned.atomic() && !IsReport(KindOf(planned)) && IsUntried(state, step);
}

bool WasApplied(const Amendment& amendment, const ReceiptsByStep& receipts) {
  const auto stands = [&receipts](const Amendment::Change& change) {
    const auto found = receipts.find(change.step);
    return change.receipt.SameMove(found == receipts.end() ? Receipt() : found->second);
  };
  // A matching token proves the commit. A missing row may have other causes, so deletions count
  // only in an amendment that does nothing else.
  bool only_deletes = true;
  for (const Amendment::Change& change : amendment.changes) {
    if (!change.receipt.exists()) continue;
    if (stands(change)) return true;
    only_deletes = false;
  }
  return only_deletes && std::ranges::all_of(amendment.changes, stands);
}

std::vector<Finding> Settle(const plan::Plan& plan, const State& state,
                            const ReceiptsByStep& receipts, bool same_warehouse) {
  StepsById steps(plan, state);
  for (const plan::Step& step : plan.steps) {
    if (step.was.empty() || receipts.contains(step.id)) continue;
    // Another host may have carried the receipt on from one former id to the next.
    std::int64_t newest = 0;
    for (const std::string& former : step.was) {
      if (receipts.contains(former)) newest = std::max(newest, receipts.at(former).counter);
    }
    for (const std::string& former : step.was) {
      if (receipts.contains(former) || state.Of(former).receipt.counter >= newest)
        steps.AddFormerId(former, step);
    }
  }
  std::vector<Finding> findings;
  const auto judge = [&](const std::string& id, const Receipt& found) {
    if (auto finding = Judge(state, id, found, steps.Find(id), same_warehouse)) {
      findings.push_back(*std::move(finding));
    }
  };
  const Receipt none;
  for (const StepState& step : state.steps) {
    const auto found = receipts.find(step.id);
    judge(step.id, found == receipts.end() ? none : found->second);
  }
  for (const auto& [id, found] : receipts) {
    if (state.Find(id) == nullptr) judge(id, found);
  }
  // A report that this journal committed may be older than facts that it is about to adopt.
  std::ranges::stable_partition(findings, [](const Finding& finding) {
    return finding.verdict == schemas::Verdict::Committed;
  });
  return findings;
}

std::vector<Finding> Rewound(std::vector<Finding> findings) {
  std::erase_if(findings, [](const Finding& finding) {
    return finding.verdict != schemas::Verdict::Rewound;
  });
  return findings;
}

bool IsSameWarehouse(const State& state, const std::string& warehouse) {
  return state.binding.warehouse.empty() || state.binding.warehouse == warehouse;
}

std::optional<Refusal> GuardWarehouse(const State& state, const std::string& warehouse) {
  if (IsSameWarehouse(state, warehouse)) return std::nullopt;
  if (!warehouse.empty()) return Refusal{.why = Why::kOtherWarehouse};
  const auto has_receipt = [](const StepState& step) { return step.receipt.exists(); };
  if (std::ranges::none_of(state.steps, has_receipt)) return std::nullopt;
  return Refusal{.why = Why::kEmptyWarehouse};
}

std::vector<Rename> Renames(const plan::Plan& plan, const State& state) {
  std::vector<Rename> renames;
  std::optional<StepsById> steps;
  for (const plan::Step& step : plan.steps) {
    if (step.was.empty() || IsReport(KindOf(step)) || StandsForWork(state.Of(step.id).receipt))
      continue;
    if (!steps) steps.emplace(plan, state);
    const std::vector<std::string> former = FormerReceipts(*steps, state, step);
    if (former.size() == 1) renames.push_back({former.front(), step.id});
  }
  return renames;
}

std::vector<std::string> RivalReceipts(const plan::Plan& plan, const State& state) {
  std::optional<StepsById> steps;
  for (const plan::Step& step : plan.steps) {
    if (step.was.empty() || !step.enabled || IsReport(KindOf(step))) continue;
    if (!steps) steps.emplace(plan, state);
    std::vector<std::string> rivals = FormerReceipts(*steps, state, step);
    if (const Receipt& own = state.Of(step.id).receipt; StandsForWork(own)) {
      std::erase_if(rivals, [&](const std::string& id) {
        return state.Of(id).receipt.watermark <= own.watermark;
      });
      rivals.push_back(step.id);
    }
    if (rivals.size() > 1) return rivals;
  }
  return {};
}

Unmatched FindUnmatched(const plan::Plan& plan, const State& state) {
  Unmatched unmatched;
  for (const plan::Step& step : plan.steps) {
    if (step.enabled && !IsReport(KindOf(step)) && step.traits().builds.empty() &&
        !StandsForWork(state.Of(step.id).receipt)) {
      unmatched.steps.push_back(step.id);
    }
  }
  const StepsById steps(plan, state);
  for (const StepState& step : state.steps) {
    if (step.id == kResetId || !step.receipt.exists() || steps.Find(step.id) != nullptr) {
      continue;
    }
    const Identity identity = Identify(*state.outline, step.id);
    // A model that was reset still has its table.
    if (!identity.model && !StandsForWork(step.receipt)) continue;
    if (!identity.report() && !identity.model) {
      unmatched.receipts.push_back(step.id);
    } else if (!identity.partition) {
      unmatched.reports.push_back(step.id);
    }
  }
  return unmatched;
}

}  // namespace windlass::replay
