// What the engine tells people when it stops: the place, the cause, what is safe, the next command.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "plan/plan.h"
#include "replay/goal.h"
#include "replay/settle.h"
#include "replay/state.h"

namespace windlass::engine {

// The most that the journal keeps of one error, or of one sequence's SQL.
inline constexpr size_t kStoredTextLimit = size_t{16} << 10;

// "`a`, `b` and 3 more"
std::string Names(const std::vector<std::string>& ids);
// The Hint of a command with these steps, and maybe `--yes`.
std::string HintWithSteps(const std::string& command, std::vector<std::string> words, bool yes);

// "at 2005-05-25T00:00:00Z", "missing", …
std::string Position(const Receipt& receipt);
// For a receipt that is behind the `known` one: whether its watermark is not, so no run mends it.
bool LacksAmendment(const Receipt& known, const Receipt& found);

// For the newest load, which has just failed: each failed step, and each in doubt.
absl::Status FailedLoad(const plan::Plan& plan, const replay::State& state);
// For a goal that needs no further load: those of its steps that are failed or in doubt.
absl::Status StepsLeftFailed(const plan::Plan& plan, const replay::State& state,
                             const replay::Goal& goal);
absl::Status StoppedBySignal(const replay::State& state);
absl::Status StepsInDoubt(const replay::State& state, const std::vector<std::string>& ids);
absl::Status HeldForOperator(const replay::State& state);

absl::Status Unreachable(const plan::Database& database, const absl::Status& cause);
absl::Status DamagedJournal(const plan::Plan& plan, const absl::Status& cause);
absl::Status OtherWarehouse(const plan::Plan& plan, bool has_receipts);
// Its Detail::kCode is kBehindCode.
inline constexpr std::string_view kBehindCode = "behind";
absl::Status ReceiptsBehind(const replay::State& state, const std::vector<replay::Finding>& behind);
absl::Status PossibleRename(const replay::Unmatched& unmatched);
absl::Status SeveralReceipts(const replay::State& state, const std::vector<std::string>& ids);

}  // namespace windlass::engine
