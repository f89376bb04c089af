// Holds the journal against the warehouse's receipts, which are the truth.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "replay/refusal.h"
#include "replay/state.h"

namespace windlass::replay {

using ReceiptsByStep = std::map<std::string, Receipt>;

struct Finding {
  std::string step;
  schemas::Verdict verdict = schemas::Verdict::Adopted;
  Receipt found;
  // To be committed in place of `found` before the verdict is journaled: the record of work that
  // has ended, or a pending receipt that the warehouse lost. Without a token, it needs one.
  std::optional<Receipt> repair;
  Time start = 0;
};

// Whether the step's next attempt may use the token that was journaled with its load. Its receipt
// can then move in one way only, which settling recognises even if a power cut takes the attempt's
// events. So its start need not wait for a sync of its own.
bool UsesLoadToken(const State& state, const StepState& step, const plan::Step& planned);

// Whether the amendment, whose fate the journal does not know, was committed.
bool WasApplied(const Amendment& amendment, const ReceiptsByStep& receipts);

// One finding for each step whose receipt is not simply what the journal has. Those that are
// Rewound need an operator's word. In another warehouse, no receipt is merely Lost.
std::vector<Finding> Settle(const plan::Plan& plan, const State& state,
                            const ReceiptsByStep& receipts, bool same_warehouse);

// The findings that show a warehouse behind loads that had finished. If there are any, only an
// operator may let windlass go on.
std::vector<Finding> Rewound(std::vector<Finding> findings);

// Whether `warehouse`, the id found there or empty, is the one that the journal belongs to.
bool IsSameWarehouse(const State& state, const std::string& warehouse);
// Refuses another warehouse, unless neither it nor the journal has anything to lose.
std::optional<Refusal> GuardWarehouse(const State& state, const std::string& warehouse);

struct Rename {
  std::string from;
  std::string to;
};
// The steps that have no receipt, and whose `was` names just one that no step of the plan has.
std::vector<Rename> Renames(const plan::Plan& plan, const State& state);

// The receipts, its own or named by `was`, of the first enabled step that could carry on from
// several, and would load something twice from the wrong one. Empty if there is none.
std::vector<std::string> RivalReceipts(const plan::Plan& plan, const State& state);

// The enabled steps without a receipt, and the receipts without a step; reports aside.
struct Unmatched {
  std::vector<std::string> steps;
  std::vector<std::string> receipts;
  std::vector<std::string> reports;  // dimensions and cubes that have left the plan
};
Unmatched FindUnmatched(const plan::Plan& plan, const State& state);

}  // namespace windlass::replay
