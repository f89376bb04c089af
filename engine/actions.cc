#include "engine/actions.h"

#include "cubes/loaders.h"
#include "engine/effects/records.h"
#include "loaders/action.h"
#include "loaders/sql/committing_ddl.h"
#include "loaders/upkeep.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

template <typename... Held>
std::vector<loaders::ActionCode> CodeOfEach(const std::variant<Held...>& /*any*/) {
  return {loaders::CodeOf<Held>()...};
}

// In the order of plan::Action.
std::span<const loaders::ActionCode> AllCode() {
  static const std::vector<loaders::ActionCode> kCode = CodeOfEach(plan::Action());
  return kCode;
}

}  // namespace

absl::StatusOr<std::unique_ptr<loaders::Loader>> MakeLoader(const plan::Plan& plan,
                                                            const plan::Step& step,
                                                            const loaders::Functions& functions) {
  const loaders::ActionCode& code = AllCode()[step.action.index()];
  WL_TRY(sql::CheckUrl(plan.warehouse.url));
  if (sql::WarehouseDialect(plan.warehouse.url).abilities().ddl_commits) {
    WL_TRY(loaders::CheckCommittingDdl(plan, step));
  }
  if (code.runs_whole_step) return code.make(plan, step, functions);
  WL_ASSIGN(auto action, code.make(plan, step, functions));
  return loaders::WithClearAndChecks(plan, step, std::move(action));
}

absl::Status AddActionEffects(const plan::Plan& plan, const plan::Step& step,
                              database::Connection* warehouse, sql::EffectsFinder& finder) {
  const loaders::ActionCode& code = AllCode()[step.action.index()];
  return code.effects == nullptr ? absl::OkStatus() : code.effects(plan, step, warehouse, finder);
}

absl::StatusOr<std::string> LostByReset(const plan::Plan& plan, const plan::Step& step,
                                        database::Connection& warehouse) {
  const loaders::ActionCode& code = AllCode()[step.action.index()];
  if (code.lost_by_reset == nullptr) return "";
  return code.lost_by_reset(plan, step, warehouse);
}

absl::Status ResetTables(const plan::Plan& plan, database::Connection& warehouse) {
  WL_TRY(loaders::EmptyTargets(plan, warehouse));
  for (const loaders::ActionCode& code : AllCode()) {
    if (code.reset != nullptr) WL_TRY(code.reset(plan, warehouse));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> NoteDoneByHand(const plan::Plan& plan, const plan::Step& step,
                                           const loaders::ByHand& by_hand,
                                           database::Connection& warehouse) {
  const loaders::ActionCode& code = AllCode()[step.action.index()];
  if (code.complete == nullptr) return "";
  return code.complete(plan, step, by_hand, warehouse);
}

absl::Status ForgetRecords(const plan::Plan& plan, const std::string& step,
                           database::Connection& warehouse) {
  for (const loaders::ActionCode& code : AllCode()) {
    if (code.forget != nullptr) WL_TRY(code.forget(plan, step, warehouse));
  }
  return ForgetEffectsRecord(warehouse, plan.name, step);
}

bool RecordsItsInput(const plan::Step& step) {
  return step.into() != nullptr && AllCode()[step.action.index()].forget != nullptr;
}

absl::Status ForgetInput(const plan::Plan& plan, const plan::Step& step,
                         database::Connection& warehouse) {
  WL_CHECK(RecordsItsInput(step));
  return AllCode()[step.action.index()].forget(plan, step.id, warehouse);
}

absl::Status RenameRecords(const plan::Plan& plan, const std::string& from, const std::string& to,
                           database::Connection& warehouse) {
  for (const loaders::ActionCode& code : AllCode()) {
    if (code.rename != nullptr) WL_TRY(code.rename(plan, from, to, warehouse));
  }
  return RenameEffectsRecord(warehouse, plan.name, from, to);
}

}  // namespace windlass::engine
