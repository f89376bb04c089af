#include "engine/mirrors.h"

#include <set>

#include "engine/messages.h"
#include "engine/run/idle_attempt.h"
#include "loaders/mirror/mirror.h"
#include "replay/amend.h"

namespace windlass::engine {
namespace {

absl::StatusOr<std::vector<const plan::Step*>> NamedMirrors(const plan::Plan& plan,
                                                            const std::vector<std::string>& names) {
  std::vector<std::string> ids;
  for (const plan::Step& step : plan.steps) {
    if (step.phase == plan::Phase::kMirror) ids.push_back(step.id);
  }
  std::set<std::string> named;
  for (const std::string& name : names) {
    const replay::OrRefusal<std::string> id = replay::ResolveStep(name, ids);
    if (!std::holds_alternative<std::string>(id)) {
      return BadInput(fmt::format("there is no mirror `{}`; the plan has {}", name,
                                  ids.empty() ? "none" : Names(ids)));
    }
    named.insert(std::get<std::string>(id));
  }
  std::vector<const plan::Step*> mirrors;
  for (const plan::Step& step : plan.steps) {
    if (step.phase != plan::Phase::kMirror) continue;
    if (named.empty() ? step.enabled : named.contains(step.id)) mirrors.push_back(&step);
  }
  if (mirrors.empty()) return BadInput("the plan has no enabled [[mirror]] to compare");
  return mirrors;
}

}  // namespace

absl::StatusOr<std::vector<TableDiff>> Diff(const Context& context,
                                            const std::vector<std::string>& steps) {
  const plan::Plan& plan = context.plan;
  WL_ASSIGN(const std::vector<const plan::Step*> mirrors, NamedMirrors(plan, steps));
  auto warehouse =
      context.world.Connect(loaders::SettingsOf(plan, plan.warehouse, database::Role::kInspector),
                            Watch{&context.world.stop});
  if (!warehouse.ok()) return Unreachable(plan.warehouse, warehouse.status());
  JobConnections job{*std::move(warehouse)};
  std::vector<TableDiff> tables;
  for (const plan::Step* step : mirrors) {
    IdleAttempt inspection(context, *step, job);
    const absl::StatusOr<std::vector<TableDiff>> found = loaders::mirror::Diff(inspection);
    if (!found.ok()) {
      return Reworded(found.status(),
                      Diagnostic{.headline = fmt::format("`{}` cannot be compared", step->id),
                                 .place = fmt::format("{}:{}", plan.file, step->line),
                                 .cause = MessageOf(found.status()),
                                 .next = DetailOf(found.status(), Detail::kNext)}
                          .Text());
    }
    tables.insert(tables.end(), found->begin(), found->end());
  }
  return tables;
}

std::map<std::string, std::int64_t> RetainedLogBytes(const plan::Plan& plan,
                                                     const replay::State& state) {
  std::map<std::string, std::int64_t> retained;
  for (const replay::StepState& step : state.steps) {
    if (step.receipt.position.empty()) continue;
    const auto bytes = loaders::mirror::RetainedLogBytes(plan, step.receipt.position,
                                                         {.deadline = SteadyTime() + 3 * kSecond});
    if (!bytes.ok()) {
      log::Debug("the source of `{}` did not tell of its log: {}", step.id,
                 MessageOf(bytes.status()));
    } else if (*bytes) {
      retained[step.id] = **bytes;
    }
  }
  return retained;
}

}  // namespace windlass::engine
