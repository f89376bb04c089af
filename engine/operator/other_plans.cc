#include "engine/operator/other_plans.h"

#include <map>
#include <set>

#include "base/log.h"
#include "base/words.h"
#include "database/tables.h"
#include "engine/effects/records.h"
#include "engine/messages.h"

namespace windlass::engine {
namespace {

absl::StatusOr<std::set<std::string>> FullTargets(Invocation& invocation,
                                                  const replay::Reset& reset) {
  EffectsKeeper& keeper = invocation.effects();
  std::set<std::string> tables;
  for (const int step : reset.steps) {
    const Effects& effects = keeper.steps()[step].best;
    for (const std::string& table : effects.With(use::kTarget)) {
      if ((effects.Of(table) & use::kView) != 0) continue;  // its tables are listed too
      WL_ASSIGN(const bool holds, keeper.MayHoldRows(invocation.warehouse(), table));
      if (holds) tables.insert(table);
    }
  }
  return tables;
}

// The steps that have loaded, by plan.
absl::StatusOr<std::map<std::string, std::vector<std::string>>> StepsOfOtherPlans(
    database::Connection& warehouse, const std::string& plan) {
  std::map<std::string, std::vector<std::string>> steps;
  WL_ASSIGN(const auto installed,
            warehouse.tables().Describe(warehouse.receipts().Qualified("windlass_effects")));
  if (!installed) return steps;
  WL_ASSIGN(
      const database::Rows rows,
      warehouse.Query(fmt::format("SELECT plan, step FROM {} WHERE plan <> :plan AND watermark "
                                  "IS NOT NULL ORDER BY step",
                                  warehouse.receipts().Qualified("windlass_receipts")),
                      {{"plan", plan}}, database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    steps[FormatScalar(row[0])].push_back(FormatScalar(row[1]));
  }
  return steps;
}

}  // namespace

absl::Status GuardOtherPlans(Invocation& invocation, const replay::Reset& reset, bool force) {
  database::Connection& warehouse = invocation.warehouse();
  if (warehouse.witness() == nullptr) return absl::OkStatus();
  WL_ASSIGN(const auto others, StepsOfOtherPlans(warehouse, invocation.context().plan.name));
  if (others.empty()) return absl::OkStatus();
  WL_ASSIGN(const std::set<std::string> full, FullTargets(invocation, reset));
  if (full.empty()) return absl::OkStatus();
  for (const auto& [plan, steps] : others) {
    WL_ASSIGN(const auto records, ReadEffectsRecords(warehouse, plan));
    std::vector<std::string> unknown;
    for (const std::string& step : steps) {
      const auto record = records.find(step);
      if (record == records.end()) {
        unknown.push_back(step);
        continue;
      }
      for (const std::string& table : record->second.seen.Accumulated()) {
        if (!full.contains(table)) continue;
        const std::string loss =
            fmt::format("the reset empties `{}`, which `{}` of the plan `{}` has loaded rows into",
                        table, step, plan);
        if (force) {
          log::Warning("{}; restate that step from its start afterwards", loss);
          continue;
        }
        return BadInput(
            Diagnostic{.headline = loss,
                       .cause = "that plan would not load those rows again",
                       .safe = "nothing was emptied",
                       .next = "`restate` this plan's steps instead;\nor reset with `--force`, run "
                               "this plan, and restate that step from its start"}
                .Text());
      }
    }
    if (unknown.empty()) continue;
    log::Warning(
        "the reset empties {}, and nothing shows yet which tables {} of the plan `{}` loaded; if "
        "these are among them, restate those steps from their start afterwards",
        Names({full.begin(), full.end()}), Names(unknown), plan);
  }
  return absl::OkStatus();
}

}  // namespace windlass::engine
