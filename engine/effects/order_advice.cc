#include "engine/effects/order_advice.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/hint.h"
#include "plan/clearing.h"
#include "plan/sql_habits.h"
#include "replay/dependencies.h"
#include "replay/flow.h"
#include "replay/graph.h"
#include "sql/effects/comparisons.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

bool LoadsWindows(const plan::Step& step) { return step.enabled && step.has_watermark(); }

// By table, the steps that use it in one of these ways, and by their window.
std::map<std::string_view, std::vector<int>> WindowedWriters(const plan::Plan& plan,
                                                             const replay::State& state,
                                                             Uses ways) {
  std::map<std::string_view, std::vector<int>> writers;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const Effects& effects = state.EffectsOf(plan.steps[step].id);
    if (!LoadsWindows(plan.steps[step]) || !effects.binds_window) continue;
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & ways) != 0) writers[name].push_back(step);
    }
  }
  return writers;
}

bool WaitsFor(const replay::Outline& outline, int step, int other) {
  if (other < outline.steps[step].barrier) return true;
  std::set<int> seen;
  for (std::vector<int> open = {step}; !open.empty();) {
    const replay::Planned& planned = outline.steps[open.back()];
    open.pop_back();
    if (other < planned.barrier || std::ranges::count(planned.after, other) > 0) return true;
    for (const int before : planned.after) {
      if (seen.insert(before).second) open.push_back(before);
    }
  }
  return false;
}

// Whether it plainly compares a column of the table with its window, up to that window's end.
bool SelectsByWindow(const plan::Plan& plan, const plan::Step& step, const std::string& table) {
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  const plan::Traits traits = step.traits();
  for (const plan::Script& script :
       traits.scripts.empty() ? traits.source_scripts : traits.scripts) {
    for (const sql::Statement& statement :
         sql::Split(dialect, script.text).value_or(std::vector<sql::Statement>())) {
      if (!absl::StrContains(statement.sql, ":window_end")) continue;
      const auto comparisons = sql::FindBoundComparisons(dialect, statement.sql, plan.VarsOf(step));
      // A bare column is listed for each table of the statement, and may be another's.
      const auto elsewhere = [&](const sql::BoundComparison& comparison) {
        return comparison.skips_nulls &&
               !absl::EqualsIgnoreCase(comparison.table.name, sql::BareName(table));
      };
      if (std::ranges::any_of(comparisons, &sql::BoundComparison::skips_nulls) &&
          std::ranges::none_of(comparisons, elsewhere)) {
        return true;
      }
    }
  }
  return false;
}

// How far a table's writers have come.
struct Front {
  Time time = 0;
  const plan::Step* upserter = nullptr;  // one of them that replaces rows by their key
};

// Empty if the step gets the same rows from `table` as it would have had in time.
std::string WarningOfLateReader(const plan::Plan& plan, const plan::Step& step,
                                const Effects& effects, Window window, const std::string& table,
                                const Front& front) {
  if (step.traits().irreplaceable) {
    return fmt::format(
        "`{}` dates what `{}` holds now from {}, although that is the state of {}; the versions in "
        "between are gone",
        step.id, table, FormatTime(window.end), FormatTime(front.time));
  }
  const std::vector<std::string> kept = effects.Accumulated();
  if (!effects.binds_window || kept.empty()) return "";
  const plan::SqlHabits habits = plan::HabitsOf(plan, step);
  if (habits.binds_window && !habits.binds_begin && !plan::SelectingOf(plan, step).looks_back) {
    return fmt::format(
        "`{}` loads {} from all that `{}` holds now, which is the state of {}; to leave later rows "
        "out, compare their time with `:window_end`",
        step.id, FormatWindow(window), table, FormatTime(front.time));
  }
  // One that upserts too ends with the newest version of each row, as it would have anyway.
  const auto appends = [&effects](const std::string& own) {
    return (effects.Of(own) & use::kUpsert) == 0;
  };
  if (front.upserter == nullptr || !habits.binds_begin || habits.matches_rows ||
      (!habits.adds_up && std::ranges::none_of(kept, appends))) {
    return "";
  }
  return fmt::format(
      "`{}` loads {} from `{}`, where `{}` has replaced rows up to {}, so it misses their earlier "
      "versions; if it needs each version, have it read a table that keeps them",
      step.id, FormatWindow(window), table, front.upserter->id, FormatTime(front.time));
}

}  // namespace

std::vector<std::string> UnawaitedInputs(const replay::Staging& staging,
                                         const replay::State& state) {
  const plan::Plan& plan = staging.plan();
  const auto writers = WindowedWriters(plan, state, use::kInsert | use::kUpsert);
  std::vector<std::string> warnings;
  std::optional<replay::Flow> flow;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::Step& reader = plan.steps[index];
    if (!LoadsWindows(reader)) continue;
    const Effects& effects = state.EffectsOf(reader.id);
    for (const auto& [name, uses] : effects.tables) {
      const auto found = writers.find(name);
      if (!use::OnlyReads(uses) || found == writers.end() ||
          found->second.back() < state.outline->steps[index].barrier) {
        continue;
      }
      const auto writer = std::ranges::find_if(found->second, [&, &table = name](int step) {
        return step > index && replay::MayShareRows(reader, plan.steps[step]) &&
               staging.WriteOf(step, table) == nullptr && !WaitsFor(*state.outline, index, step);
      });
      if (writer == found->second.end()) continue;
      if (SelectsByWindow(plan, reader, name)) {
        warnings.push_back(fmt::format(
            "`{}` selects its window from `{}`, and does not wait for `{}`, which adds those rows, "
            "so it can miss them; put it behind that step, and name that in any `after` that it "
            "has",
            reader.id, name, plan.steps[*writer].id));
        continue;
      }
      // A step that never returns to a window keeps what a join has missed. But a writer that
      // depends on it, as one that it stages for does, is meant to come second.
      const bool by_window = effects.binds_window || !staging.RoleOf(index).sources.empty();
      if (!by_window || writer != found->second.begin() || !plan::JoinsTable(plan, reader, name))
        continue;
      if (!flow) flow.emplace(state);
      if (flow->Downstream({index})[*writer]) continue;
      warnings.push_back(fmt::format(
          "`{0}` joins `{1}` before `{2}` adds the window's rows, so it misses them; put it behind "
          "that step, or, if it is meant to see only the earlier rows, name it in the `after` of "
          "`{2}`",
          reader.id, name, plan.steps[*writer].id));
    }
  }
  return warnings;
}

std::vector<std::pair<std::string, std::string>> PassedInputs(const plan::Plan& plan,
                                                              const replay::State& state) {
  const auto is_ahead = [&state](const replay::StepState& step) {
    return step.receipt.watermark > state.load->window_begin;
  };
  std::vector<std::pair<std::string, std::string>> warnings;
  if (std::ranges::none_of(state.steps, is_ahead)) return warnings;
  const auto writers = WindowedWriters(plan, state, use::kDelete | use::kUpdate | use::kUpsert);
  const replay::Staging staging(plan, state);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::Step& reader = plan.steps[index];
    const Effects& effects = state.EffectsOf(reader.id);
    const Window window{replay::WatermarkOf(state, reader), state.load->window_end};
    if (!LoadsWindows(reader) || window.empty() || effects.binds_window ||
        replay::LeavesOut(*state.load, reader.id) || !staging.RoleOf(index).sources.empty()) {
      continue;
    }
    const auto has_passed = [&](int step) {
      const plan::Step& writer = plan.steps[step];
      const Receipt& receipt = state.Of(writer.id).receipt;
      return step < index && replay::MayShareRows(reader, writer) &&
             receipt.watermark > window.begin && receipt.window != window;
    };
    for (const auto& [name, uses] : effects.tables) {
      const auto found = writers.find(name);
      if (!use::OnlyReads(uses) || found == writers.end()) continue;
      const auto writer = std::ranges::find_if(found->second, has_passed);
      if (writer == found->second.end() || staging.BearsOtherRows(index)) continue;
      warnings.emplace_back(
          reader.id,
          fmt::format("`{}` loads {} from whatever `{}` holds, but `{}` has changed that for later "
                      "windows, so rows can be lost or doubled; if they are, run `{}`",
                      reader.id, FormatWindow(window), name, plan.steps[*writer].id,
                      Hint({"reset", plan.steps[*writer].id})));
    }
  }
  return warnings;
}

std::vector<std::pair<std::string, std::string>> PassedUpserts(const plan::Plan& plan,
                                                               const replay::State& state) {
  std::vector<std::pair<std::string, std::string>> warnings;
  const replay::Load& load = *state.load;
  if (!load.partial) return warnings;
  const auto watermark_of = [&](int step) { return replay::WatermarkOf(state, plan.steps[step]); };
  for (const auto& [table, steps] : WindowedWriters(plan, state, use::kUpsert)) {
    std::vector<int> ahead;
    std::ranges::copy_if(steps, std::back_inserter(ahead), [&](int step) {
      return state.Of(plan.steps[step].id).receipt.watermark > load.window_begin;
    });
    if (ahead.empty()) continue;
    for (const int index : steps) {
      const plan::Step& step = plan.steps[index];
      const Time begin = watermark_of(index);
      if (begin >= load.window_end || replay::LeavesOut(load, step.id)) continue;
      const auto other = std::ranges::find_if(ahead, [&](int candidate) {
        // Within one window, the later step has the last word anyway.
        return replay::MayShareRows(step, plan.steps[candidate]) &&
               watermark_of(candidate) > (candidate < index ? load.window_end : begin);
      });
      if (other == ahead.end() || (step.into() != nullptr && !step.into()->newest_by.empty()) ||
          plan::HabitsOf(plan, step).adds_up) {
        continue;
      }
      const std::string& id = plan.steps[*other].id;
      warnings.emplace_back(
          step.id,
          fmt::format("`{}` upserts into `{}` behind `{}`. If they share keys, older rows replace "
                      "newer ones; run `{}` once both have caught up",
                      step.id, table, id,
                      Hint({"restate", step.id, id, "--from", FormatTime(begin)})));
    }
  }
  return warnings;
}

std::vector<std::pair<std::string, std::string>> LateSnapshots(const plan::Plan& plan,
                                                               const replay::State& state) {
  std::vector<std::pair<std::string, std::string>> warnings;
  const replay::Load& load = *state.load;
  if (!load.partial) return warnings;
  std::map<std::string_view, Front> fronts;
  for (const plan::Step& step : plan.steps) {
    if (!LoadsWindows(step)) continue;
    const Receipt& receipt = state.Of(step.id).receipt;
    const Window window{receipt.watermark.value_or(step.start), load.window_end};
    const Effects& effects = state.EffectsOf(step.id);
    const bool loads = !window.empty() && !replay::LeavesOut(load, step.id);
    for (const auto& [name, uses] : effects.tables) {
      const auto front = fronts.find(name);
      if (!loads || !use::OnlyReads(uses) || front == fronts.end() ||
          front->second.time - window.end < window.end - window.begin) {
        continue;
      }
      std::string warning = WarningOfLateReader(plan, step, effects, window, name, front->second);
      if (!warning.empty()) warnings.emplace_back(step.id, std::move(warning));
    }
    if (receipt.watermark <= load.window_end) continue;
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & use::kAdds) == 0) continue;
      Front& front = fronts[name];
      front.time = std::max(front.time, *receipt.watermark);
      if (effects.binds_window && (uses & use::kUpsert) != 0 &&
          !plan::HabitsOf(plan, step).adds_up) {
        front.upserter = &step;
      }
    }
  }
  return warnings;
}

}  // namespace windlass::engine
