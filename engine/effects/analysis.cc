#include "engine/effects/analysis.h"

#include <absl/strings/match.h>

#include "base/sha256.h"
#include "engine/actions.h"
#include "sql/effects/mentions.h"
#include "sql/effects/shares.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

void AddInto(const plan::Destination& into, sql::EffectsFinder& finder) {
  if (into.write == plan::Write::kReplace) finder.AddTable(into.table, use::kEmpty);
  finder.AddTable(into.table, into.write == plan::Write::kUpsert ? use::kUpsert : use::kInsert);
  if (!into.file_column.empty()) finder.AddTable(into.table, use::kDelete);
  // Rejects are no rows to guard: people read them, delete them and drop their table.
  if (!into.bad_rows.empty()) finder.AddTable(into.bad_rows, use::kTouch | use::kDelete);
}

// To empty a view is to delete from the tables behind it, so these are targets too.
void CoverTargetViews(const sql::Catalog& catalog, Effects& effects) {
  const Bindings no_vars;
  for (const auto& [view, uses] : effects.tables) {
    if ((uses & use::kView) == 0 || (uses & use::kTarget) == 0) continue;
    sql::EffectsFinder finder(catalog, no_vars);
    finder.AddTable(view, use::kDelete);
    for (const std::string& table : std::move(finder).Finish().effects.With(use::kDelete)) {
      effects.tables[table] |= use::kTarget;
    }
  }
}

// A model that was a view replaces that view, and writes nothing through it.
void SpareTablesBehindView(Effects& effects) {
  const auto is_written_view = [](const auto& table) {
    return (table.second & use::kView) != 0 && (table.second & use::kAdds) != 0;
  };
  if (std::ranges::none_of(effects.tables, is_written_view)) return;
  for (auto& [name, uses] : effects.tables) {
    if ((uses & use::kView) == 0) uses &= ~use::kWrites;
  }
  std::erase_if(effects.tables, [](const auto& table) { return table.second == 0; });
}

// For a project's step: the routines that it calls may first delete the project's rows.
void NoteSharesOfRoutines(const plan::Traits& traits, const sql::Catalog& catalog,
                          Effects& effects) {
  const auto note = [&](const sql::Code& routine) {
    for (const std::string& share : sql::SharesEmptiedBy(catalog.dialect(), routine.text)) {
      for (auto& [name, uses] : effects.tables) {
        if ((uses & use::kDelete) != 0 && absl::EqualsIgnoreCase(sql::BareName(name), share)) {
          uses |= use::kEmptyProject;
        }
      }
    }
  };
  for (const plan::Script& script : traits.scripts) {
    for (const sql::Mention& mention :
         sql::FindMentions(catalog.dialect(), script.text, sql::Text::kBody, {}).list) {
      if (mention.kind != sql::Mention::Kind::kProcedure &&
          mention.kind != sql::Mention::Kind::kFunction) {
        continue;
      }
      for (const sql::Code& routine : catalog.Routines(mention.name.name)) note(routine);
    }
  }
}

}  // namespace

bool KeepsOwnTables(const plan::Traits& traits) {
  return traits.evidence == plan::Evidence::kKeys && traits.into == nullptr && !traits.exports;
}

bool BuildsUp(Uses uses) {
  return (uses & (use::kAdds | use::kUpdate)) != 0 && (uses & (use::kEmpty | use::kView)) == 0;
}

std::vector<std::string> BuiltUp(const Effects& effects) {
  std::vector<std::string> tables;
  for (const auto& [name, uses] : effects.tables) {
    if (BuildsUp(uses)) tables.push_back(name);
  }
  return tables;
}

absl::StatusOr<sql::Found> Analyse(const plan::Plan& plan, const plan::Step& step,
                                   const sql::Catalog& catalog, database::Connection* warehouse) {
  const plan::Traits traits = step.traits();
  const Bindings* vars = &plan.VarsOf(step);
  Bindings with_project;
  if (step.project >= 0) {
    with_project = *vars;
    with_project["project"] = plan.projects[step.project].name;
    vars = &with_project;
  }
  sql::EffectsFinder finder(catalog, *vars);
  for (const plan::Script& script : step.clear) finder.AddScript(script.text);
  for (const plan::Script& script : traits.scripts) finder.AddScript(script.text);
  const bool opaque =
      traits.evidence == plan::Evidence::kCalls || traits.evidence == plan::Evidence::kNone;
  bool binds_window = opaque || traits.runs_program;
  for (const plan::Script& script : traits.source_scripts) {
    const std::string& url = plan.sources.at(std::string(traits.source)).url;
    if (url == plan.warehouse.url) finder.AddScript(script.text);
    for (const sql::Dialect* dialect : sql::PossibleDialects(url)) {
      for (const std::string& name : sql::ParameterNames(*dialect, script.text)) {
        binds_window = binds_window || name == "window_begin" || name == "window_end";
      }
    }
  }
  if (traits.into != nullptr) AddInto(*traits.into, finder);
  WL_TRY(AddActionEffects(plan, step, warehouse, finder));
  for (const plan::Script& script : step.checks) finder.AddCheck(script.text);
  for (const std::string& table : step.reads.value_or(std::vector<std::string>())) {
    finder.AddTable(table, use::kRead);
  }
  const Uses unseen = traits.evidence == plan::Evidence::kNone ? use::kAnyhow : 0;
  for (const std::string& table : step.targets) finder.AddTable(table, use::kTarget | unseen);

  sql::Found found = std::move(finder).Finish();
  Effects& effects = found.effects;
  CoverTargetViews(catalog, effects);
  if (!traits.builds.empty()) SpareTablesBehindView(effects);
  if (step.project >= 0 && found.indirect) NoteSharesOfRoutines(traits, catalog, effects);
  effects.binds_window = effects.binds_window || binds_window;
  if (opaque) effects.reads_unknown = effects.writes_unknown = true;
  found.indirect = found.indirect || opaque || KeepsOwnTables(traits);
  for (auto& [name, uses] : effects.tables) {
    // A table that is made once is not emptied in every load.
    if (step.phase == plan::Phase::kSetup && (uses & (use::kCreate | use::kDrop)) == use::kCreate) {
      uses &= ~use::kEmpty;
    }
  }
  return found;
}

std::string DigestWithNames(const plan::Plan& plan, const plan::Step& step,
                            const std::string& digest) {
  std::string names;
  for (const std::span<const plan::Script> scripts : {{step.clear}, step.traits().scripts}) {
    for (const plan::Script& script : scripts) {
      if (script.text.find(":\"") == std::string::npos) continue;
      for (const auto& [name, value] : plan.VarsOf(step)) {
        if (script.text.find(fmt::format(":\"{}\"", name)) == std::string::npos) continue;
        names += FormatScalar(value) + "\n";
      }
    }
  }
  return names.empty() ? digest : HexSha256(digest + names).substr(0, digest.size());
}

Effects News(const Effects& found, const Effects& known, const Effects& observed) {
  const bool complete = !found.reads_unknown && !found.writes_unknown;
  Effects news;
  for (auto [name, uses] : observed.tables) {
    const Uses said = found.Of(name);
    const Uses before = known.Of(name);
    // Changing rows takes reading them.
    if ((uses & (complete ? use::kWrites : use::kInsert)) != 0) uses &= ~use::kRead;
    // The words tell how a table is used better than the database, which sees only the parts.
    if (complete && (said & use::kWrites & ~use::kTarget) != 0) continue;
    if (complete && (said & use::kCheck) != 0) uses &= ~use::kRead;
    if ((said & use::kUpsert) != 0) uses &= ~(use::kInsert | use::kUpdate);
    if ((said & use::kEmpty) != 0) uses &= ~use::kDelete;
    // Emptying counts only while it happens every time.
    if ((uses & use::kEmpty) != 0 && (before & use::kEmpty) == 0 && (before & use::kFilled) != 0) {
      uses = (uses & ~use::kEmpty) | use::kDelete;
    }
    if ((uses & ~before) != 0) news.tables[name] = uses;
  }
  return news;
}

Effects BestKnown(const plan::Step& step, const Effects& found, const Effects& seen, bool watched) {
  Effects best = found;
  for (auto [name, uses] : seen.tables) {
    const Uses now = found.Of(name);
    // The plan may have taken back its word, and a routine may no longer empty the table.
    if ((uses & use::kTarget) != 0 && now == 0 && (uses & (use::kInsert | use::kUpsert)) == 0)
      continue;
    if ((uses & use::kTarget) != 0) uses &= ~(use::kTarget | use::kAnyhow);
    if (!found.writes_unknown && (uses & ~now & use::kEmpty) != 0) {
      uses = (uses & ~use::kEmpty) | use::kDelete;
    }
    if (uses != 0) best.tables[name] |= uses;
  }
  if (watched) best.reads_unknown = best.writes_unknown = false;
  if (step.reads) best.reads_unknown = false;
  if (best.writes_unknown && (step.names_targets || !step.targets.empty())) {
    best.writes_unknown = false;
    for (auto& [name, uses] : best.tables) {
      if ((uses & use::kTarget) != 0 && (uses & use::kAdds) == 0) uses |= use::kAnyhow;
    }
  }
  return best;
}

}  // namespace windlass::engine
