#include "engine/verify/verify.h"

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/output.h"

namespace windlass::cli {
namespace {

absl::StatusOr<std::vector<engine::Observation>> Observe(const Arguments& arguments) {
  if (arguments.Has("--journal-only")) {
    WL_ASSIGN(const std::string folder, arguments.StateFolder());
    return engine::VerifyFolder(folder);
  }
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan());
  return engine::Verify({plan, ProcessWorld(), engine::LocalActor()});
}

absl::Status VerifyJournal(const Arguments& arguments) {
  WL_ASSIGN(const auto observations, Observe(arguments));
  audit::Table table{{"check", "result", "detail"}};
  for (const engine::Observation& seen : observations) {
    constexpr std::array kResults = {"ok", "note", "fault"};
    table.rows.push_back(
        {seen.check, std::string(kResults[static_cast<size_t>(seen.result)]), seen.detail});
  }
  WL_TRY(Print(table, arguments));
  const auto fault = std::ranges::find(observations, engine::Observation::Result::kFault,
                                       &engine::Observation::result);
  if (fault == observations.end()) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline = fmt::format("the check `{}` found a fault", fault->check),
      .cause = audit::Printable(fault->detail),
      .safe = "nothing was changed",
      .next = "keep a copy of the state folder; `windlass reconcile` shows what can be put right"}
                           .Text());
}

}  // namespace

Command VerifyCommand() {
  return {.name = "verify",
          .summary = "Check the journal against itself and against the warehouse",
          .details = "Changes nothing, and works while a load runs. Exits 3 on a fault.",
          .options = {{"--journal-only", "", "Leave out the checks that need the warehouse"},
                      FormatOption()},
          .run = VerifyJournal};
}

}  // namespace windlass::cli
