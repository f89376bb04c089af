#include "engine/run/model_advice.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "engine/effects/model_inputs.h"
#include "loaders/model/left_behind.h"
#include "replay/flow.h"
#include "sql/effects/finder.h"
#include "sql/repeatable.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

bool ModelWaitsFor(const plan::Plan& plan, int step, int other) {
  std::vector<bool> awaited(plan.steps.size());
  std::vector<int> open = {step};
  while (!open.empty()) {
    const std::vector<int>& after = plan.steps[open.back()].after;
    open.pop_back();
    for (const int earlier : after) {
      if (!awaited[earlier]) open.push_back(earlier);
      awaited[earlier] = true;
    }
  }
  return awaited[other];
}

absl::Status CheckModelOrder(const plan::Plan& plan, const sql::Catalog& catalog) {
  const auto tables_behind = [&](std::string_view table, Uses uses) {
    sql::EffectsFinder finder(catalog, plan.vars);
    finder.AddTable(table, uses);
    return std::move(finder).Finish().effects.With(uses | use::kView);
  };
  std::map<std::string, int> builders;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const std::string_view built = plan.steps[i].traits().builds;
    if (built.empty()) continue;
    for (std::string& table : tables_behind(built, use::kTarget)) builders[std::move(table)] = i;
  }
  for (const auto& [built, reader] : builders) {
    const plan::Step& step = plan.steps[reader];
    if (!step.enabled) continue;
    for (const std::string& written : step.traits().other_reads) {
      for (const std::string& table : tables_behind(written, use::kRead)) {
        const auto builder = builders.find(table);
        if (builder == builders.end() || ModelWaitsFor(plan, reader, builder->second)) continue;
        const plan::Step& other = plan.steps[builder->second];
        return BadInput(Diagnostic{
            .headline = fmt::format("`{}` reads `{}`, and does not wait for it", step.id, other.id),
            .place = step.traits().scripts.front().file,
            .cause = fmt::format("its SQL names `{}`, which leads to that model", written),
            .safe = "nothing was loaded",
            .next = fmt::format("name the model itself in the SQL, or give this file a "
                                "[[model]] entry with after = [\"{}\"]",
                                other.name)}
                            .Text());
      }
    }
  }
  return absl::OkStatus();
}

// Fails where a model still reads such a table, since it would go on with rows that never change.
absl::Status ReviewLeftBehind(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  const EffectsKeeper& effects = invocation.effects();
  WL_ASSIGN(const auto left, loaders::model::FindLeftBehind(plan, invocation.warehouse()));
  for (const auto& [moved, table] : left) {
    const std::string now(moved->traits().builds);
    const sql::Relation* old = effects.Find(table);
    if (old != nullptr && old == effects.Find(now)) continue;
    const auto names_it = [&](std::span<const std::string> tables) {
      return old != nullptr && std::ranges::any_of(tables, [&](const std::string& name) {
               return effects.Find(name) == old;
             });
    };
    const auto has_taken_it = [&](const plan::Step& step) {
      return names_it(invocation.state().EffectsOf(step.id).With(use::kAdds));
    };
    if (std::ranges::any_of(plan.steps, has_taken_it)) continue;
    const std::string text = fmt::format(
        "`{}` now builds `{}`, so `{}` is no longer kept up to date", moved->id, now, table);
    // Only by its own SQL: a view between them may be about to change.
    const auto reader = std::ranges::find_if(plan.steps, [&](const plan::Step& step) {
      return step.enabled && names_it(step.traits().other_reads);
    });
    if (reader == plan.steps.end()) {
      log::Warning("{}; drop it when nothing needs it", text);
      continue;
    }
    return BadInput(
        Diagnostic{.headline = fmt::format("`{}` reads `{}`, which has moved", reader->id, table),
                   .place = reader->traits().scripts.front().file,
                   .cause = text,
                   .safe = "nothing was loaded",
                   .next = fmt::format("name `{}` in its SQL, or put the `schema` back", now)}
            .Text());
  }
  return absl::OkStatus();
}

bool OnlySelects(const sql::Dialect& dialect, const plan::Script& script, Bindings vars) {
  const sql::Mentions mentions =
      sql::FindMentions(dialect, script.text, sql::Text::kStatement, vars);
  vars.insert({{"window_begin", Instant()}, {"window_end", Instant()}});
  Uses uses = 0;
  for (const sql::Mention& mention : mentions.list) uses |= mention.uses;
  // A function that windlass does not know may write.
  return uses == use::kRead && !mentions.unknown && sql::IsRepeatable(dialect, script.text, vars);
}

}  // namespace

absl::Status ReviewModels(Invocation& invocation) {
  const plan::Plan& plan = invocation.context().plan;
  for (const std::string& warning : IdleSelects(plan)) log::Warning("{}", warning);
  const bool has_models =
      std::ranges::count(plan.steps, plan::Phase::kModel, &plan::Step::phase) > 0;
  if (!has_models) return absl::OkStatus();
  for (const std::string& warning : MissedInputs(plan, invocation.state())) {
    log::Warning("{}", warning);
  }
  WL_TRY(ReviewLeftBehind(invocation));
  return CheckModelOrder(plan, invocation.effects().catalog());
}

void WarnOfOldRows(const plan::Plan& plan, const replay::State& state, const Loaders& loaders) {
  std::vector<int> outdated;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    if (!plan.steps[i].enabled) continue;
    const std::string warning =
        loaders[i]->OutlookFrom(state.Of(plan.steps[i].id).receipt.position).warning;
    if (warning.empty()) continue;
    log::Warning("{}", warning);
    outdated.push_back(i);
  }
  if (outdated.empty()) return;
  // A restate or a lookback takes such rows out upstream, and a model by `key` alone keeps them.
  const std::vector<bool> downstream = replay::Flow(state).Downstream(outdated);
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const plan::Step& step = plan.steps[i];
    const auto* model = std::get_if<std::shared_ptr<const plan::Model>>(&step.action);
    if (model == nullptr || !step.enabled || !downstream[i] ||
        (*model)->materialize != plan::Materialize::kIncremental ||
        !(*model)->time_column.empty() || std::ranges::binary_search(outdated, i)) {
      continue;
    }
    log::Warning(
        "the old rows of `{}` came from other SQL: that of a model upstream, whose `reset` "
        "computes them again too",
        step.id);
  }
}

std::vector<std::string> IdleSelects(const plan::Plan& plan) {
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  std::vector<std::string> warnings;
  for (const plan::Step& step : plan.steps) {
    const plan::Traits traits = step.traits();
    if (!step.enabled || traits.evidence != plan::Evidence::kSql || traits.scripts.size() != 1 ||
        !step.checks.empty() || !step.clear.empty() || step.rules) {
      continue;
    }
    const plan::Script& script = traits.scripts.front();
    if (!sql::Scanner(dialect, script.text).Next().IsAny({"select", "with"})) continue;
    const auto statements = sql::Split(dialect, script.text);
    if (!statements.ok() || statements->size() != 1 ||
        !OnlySelects(dialect, script, plan.VarsOf(step))) {
      continue;
    }
    warnings.push_back(
        fmt::format("{}:{}: `{}` only selects rows, so it builds nothing; to get a view or a table "
                    "of them, put the SELECT in a file that a [[model]] names",
                    script.file, script.line, step.id));
  }
  return warnings;
}

}  // namespace windlass::engine
