#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "database/witness.h"
#include "engine/effects/analysis.h"
#include "engine/effects/bounds.h"
#include "engine/effects/environments.h"
#include "engine/effects/model_inputs.h"
#include "engine/messages.h"
#include "engine/run/advice.h"
#include "engine/run/follows.h"
#include "engine/run/idle_attempt.h"
#include "engine/run/model_advice.h"
#include "replay/apply.h"

namespace windlass::engine {
namespace {

absl::Status ConnectAll(const Context& context, JobConnections& job) {
  const plan::Plan& plan = context.plan;
  const Watch watch{&context.world.stop};
  std::vector<std::string> errors;
  auto warehouse = context.world.Connect(
      loaders::SettingsOf(plan, plan.warehouse, database::Role::kInspector), watch);
  if (warehouse.ok()) {
    job.warehouse = *std::move(warehouse);
  } else {
    errors.push_back(MessageOf(Unreachable(plan.warehouse, warehouse.status())));
  }
  for (const auto& [name, source] : plan.sources) {
    if (const auto connection = job.Source(context, name, watch); !connection.ok()) {
      errors.push_back(MessageOf(Unreachable(source, connection.status())));
    }
  }
  return errors.empty() ? absl::OkStatus() : Failed(absl::StrJoin(errors, "\nerror: "));
}

// `check` reads no journal, so it has the plan and the effects that its SQL and the catalog show.
absl::StatusOr<replay::State> StateBeforeAnyLoad(const plan::Plan& plan,
                                                 database::Connection& warehouse) {
  replay::State state;
  flatbuffers::FlatBufferBuilder builder;
  WL_TRY(replay::Apply(
      state, *schemas::GetEvent(replay::Encode(builder, 1, 0, replay::Pack(plan)).data())));
  std::shared_ptr<const sql::Catalog> catalog = std::make_shared<sql::Catalog>(warehouse.dialect());
  if (warehouse.witness() != nullptr) {
    WL_ASSIGN(catalog, warehouse.witness()->ReadCatalog({}));
  }
  for (const plan::Step& step : plan.steps) {
    WL_ASSIGN(const sql::Found found, Analyse(plan, step, *catalog, nullptr));
    state.effects[step.id] = BestKnown(step, found.effects, {}, false);
  }
  return state;
}

absl::Status CheckOtherPlans(const Context& context, const replay::State& state,
                             database::Connection& warehouse) {
  const plan::Plan& plan = context.plan;
  if (warehouse.witness() == nullptr) return absl::OkStatus();
  if (!plan.follows.empty()) WL_TRY(warehouse.receipts().Read(false).status());
  WL_TRY(RefuseCircle(plan, warehouse));
  if (!plan.has_environments) return absl::OkStatus();
  WL_ASSIGN(const auto catalog, warehouse.witness()->ReadCatalog({}));
  WL_ASSIGN(const auto others, OtherEnvironments::Find(context, warehouse, *catalog));
  for (const plan::Step& step : plan.steps) {
    if (!step.enabled) continue;
    WL_TRY(others.Guard(plan, step, state.EffectsOf(step.id), *catalog, MayBeWatched(step)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Check(const Context& context) {
  const plan::Plan& plan = context.plan;
  WL_ASSIGN(const Loaders loaders, MakeLoaders(context));
  JobConnections job;
  WL_TRY(ConnectAll(context, job));

  std::vector<std::string> warnings = IdleSelects(plan);
  const auto look = [&](const plan::Database& database, database::Connection& connection) {
    if (!database.hold_back) return absl::OkStatus();
    const auto open = connection.ReadOpenTransactions();
    if (!open.ok()) return Unreachable(database, open.status());
    warnings.insert(warnings.end(), open->warnings.begin(), open->warnings.end());
    return absl::OkStatus();
  };
  WL_TRY(look(plan.warehouse, *job.warehouse));
  for (const auto& [name, source] : plan.sources) WL_TRY(look(source, *job.sources.at(name)));

  BoundsAdvisor bounds(plan, [&job](const std::string& source) {
    return source.empty() ? job.warehouse.get() : job.sources.at(source).get();
  });
  std::vector<std::string> mistakes;
  std::map<std::string, std::vector<database::Column>> expected;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    if (!step.enabled) continue;
    IdleAttempt inspection(context, step, job);
    inspection.expected = &expected;
    const absl::Status checked = loaders[i]->Check(inspection, warnings);
    if (checked.ok()) {
      bounds.Look(step, BoundsAdvisor::Depth::kCheck, warnings);
      continue;
    }
    if (absl::IsCancelled(checked) || absl::IsUnavailable(checked)) return checked;
    const std::string place = DetailOf(checked, Detail::kPlace);
    mistakes.push_back(
        Diagnostic{.headline = fmt::format("step `{}` cannot run", step.id),
                   .place = place.empty() ? fmt::format("{}:{}", plan.file, step.line) : place,
                   .sql = DetailOf(checked, Detail::kSql),
                   .cause = MessageOf(checked),
                   .next = DetailOf(checked, Detail::kNext)}
            .Text());
  }
  WL_ASSIGN(const replay::State state, StateBeforeAnyLoad(plan, *job.warehouse));
  if (const absl::Status staging = RefuseBadStaging(plan, state); !staging.ok()) {
    mistakes.push_back(MessageOf(staging));
  }
  if (!mistakes.empty()) return BadInput(absl::StrJoin(mistakes, "\nerror: "));
  WL_TRY(CheckOtherPlans(context, state, *job.warehouse));
  std::ranges::move(StagingWarnings(plan, state, {}), std::back_inserter(warnings));
  std::ranges::move(MissedInputs(plan, state), std::back_inserter(warnings));
  std::set<std::string> seen;
  std::erase_if(warnings, [&seen](const std::string& text) { return !seen.insert(text).second; });
  return warnings;
}

}  // namespace windlass::engine
