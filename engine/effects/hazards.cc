#include "engine/effects/hazards.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>

#include "plan/clearing.h"
#include "plan/sql_habits.h"
#include "replay/flow.h"
#include "sql/model_sql.h"

namespace windlass::engine {
namespace {

// How a step that has no `:window_begin` takes what it reads; 0 if it has, or keeps nothing of it.
Uses WayOfTaking(const plan::Plan& plan, const plan::Step& step, const Effects& effects) {
  const plan::Traits traits = step.traits();
  const plan::SqlHabits habits = plan::HabitsOf(plan, step);
  if (habits.binds_begin || traits.timeless) return 0;
  const std::vector<std::string> kept = effects.Accumulated();
  const auto appends = [&](const std::string& table) {
    return (effects.Of(table) & (use::kUpsert | use::kDelete | use::kRead)) == 0 &&
           !habits.skips_conflicts;
  };
  const bool hands_on = traits.exports || traits.evidence == plan::Evidence::kNone;
  if (hands_on || habits.adds_up || std::ranges::any_of(kept, appends)) {
    return use::kUnbounded | use::kTakesOnce;
  }
  return kept.empty() && effects.With(use::kUpdate).empty() ? 0 : use::kUnbounded;
}

// Whether a step whose `into` is `schema` would give a table this name.
bool LiesIn(const sql::Catalog& catalog, std::string_view schema, const sql::TableName& name) {
  if (schema.empty()) return name.schema.empty();
  const std::string into(schema);
  if (catalog.dialect().models()->create_schema.empty()) {
    return absl::StartsWithIgnoreCase(name.name, into + "_");
  }
  const auto is_into = [&into](const std::string& other) {
    return absl::EqualsIgnoreCase(other, into);
  };
  return name.schema.empty() ? std::ranges::any_of(catalog.path, is_into) : is_into(name.schema);
}

}  // namespace

void NoteHazards(const plan::Plan& plan, const sql::Catalog& catalog,
                 std::span<EffectsKeeper::Step> steps) {
  struct Users {
    int count = 0;
    bool rewritten = false;
    bool staged = false;  // by a step so far, so that the rules of staging tables apply
  };
  std::unordered_map<std::string_view, Users> tables;
  for (size_t i = 0; i < steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    if (!step.has_watermark()) continue;
    const bool by_hand = step.phase != plan::Phase::kModel && step.phase != plan::Phase::kMirror;
    for (const Effects* effects : {&steps[i].found.effects, &steps[i].record.seen}) {
      for (const auto& [name, uses] : effects->tables) {
        Users& users = tables[name];
        if (effects != &steps[i].record.seen) ++users.count;
        users.rewritten = users.rewritten || (by_hand && (uses & use::kRewrites) != 0);
      }
    }
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const plan::Step& step = plan.steps[i];
    if (!step.has_watermark()) continue;
    Effects& effects = steps[i].found.effects;
    std::optional<Uses> taking;
    for (auto& [name, uses] : effects.tables) {
      Users& users = tables[name];
      if (users.count < 2 && !users.rewritten) continue;
      if (users.rewritten && !users.staged && use::OnlyReads(uses)) {
        if (!taking) taking = WayOfTaking(plan, step, effects);
        uses |= *taking;
      }
      if (effects.binds_window && (uses & (use::kEmpty | use::kEmptyProject)) != 0)
        users.staged = true;
      if ((uses & use::kDelete) == 0 || users.count < 2) continue;
      const plan::Deleting deleting = plan::DeletingOf(plan, step, name);
      if (deleting.others) uses |= use::kDeletesOthers;
      if (deleting.older) uses |= use::kExpires;
      users.staged =
          users.staged || ((uses & use::kAdds) != 0 && plan::EmptiesShareOf(plan, step, name));
    }
    if (step.into() == nullptr || step.into()->bad_rows.empty()) continue;
    sql::EffectsFinder finder(catalog, plan.VarsOf(step));
    finder.AddTable(step.into()->bad_rows, use::kTouch);
    for (const std::string& name : std::move(finder).Finish().effects.With(use::kTouch)) {
      if (effects.Of(name) != 0) effects.tables[name] |= use::kRejects;
    }
  }
}

void NoteAwaitedTables(const plan::Plan& plan, const replay::State& state,
                       const sql::Catalog& catalog, std::span<EffectsKeeper::Step> steps) {
  std::vector<size_t> makers;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (plan.steps[i].enabled && plan.steps[i].traits().schema) makers.push_back(i);
  }
  if (makers.empty()) return;
  std::set<std::string> unwritten;
  for (const EffectsKeeper::Step& step : steps) {
    for (const auto& [name, uses] : step.found.effects.tables) {
      if (replay::NeedsWriters(uses)) unwritten.insert(name);
    }
  }
  for (const EffectsKeeper::Step& step : steps) {
    for (const std::string& name : step.found.effects.With(use::kAdds | use::kCreate)) {
      unwritten.erase(name);
    }
  }
  for (const std::string& table : unwritten) {
    const absl::StatusOr<sql::TableName> name = sql::ParseTableName(table);
    if (!name.ok()) continue;
    const bool missing = catalog.Find(*name, catalog.path) == nullptr;
    for (const size_t maker : makers) {
      const plan::Step& step = plan.steps[maker];
      const std::string_view schema = *step.traits().schema;
      // One that was forgotten takes its old tables back.
      const bool returns = !schema.empty() && !state.Of(step.id).receipt.watermark;
      if ((missing || returns) && LiesIn(catalog, schema, *name)) {
        steps[maker].found.effects.tables[table] |= use::kMayMake;
      }
    }
  }
}

}  // namespace windlass::engine
