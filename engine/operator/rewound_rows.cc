#include "engine/operator/rewound_rows.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "database/tables.h"
#include "engine/effects/bounds.h"
#include "replay/clears.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

// The columns that the step, or a step that stages for it, compares with its window.
void AddWindowColumns(const replay::Staging& staging, int index, std::set<std::string>& columns) {
  const plan::Plan& plan = staging.plan();
  const plan::Step& step = plan.steps[index];
  const plan::Traits traits = step.traits();
  const bool copies = !traits.source.empty();
  const sql::Dialect& dialect =
      copies ? sql::SourceDialect(plan.sources.at(std::string(traits.source)).url)
             : sql::WarehouseDialect(plan.warehouse.url);
  for (const sql::BoundComparison& comparison : BoundComparisonsIn(
           dialect, copies ? traits.source_scripts : traits.scripts, plan.VarsOf(step))) {
    columns.insert(comparison.column);
  }
  for (const replay::Stage& source : staging.RoleOf(index).sources) {
    if (!source.guessed) AddWindowColumns(staging, source.step, columns);
  }
}

// Absent if the table has none of the columns, as times.
absl::StatusOr<std::optional<bool>> HoldsRowsOf(database::Connection& warehouse,
                                                const database::Table& table,
                                                const std::set<std::string>& columns, Window span) {
  for (const std::string& name : columns) {
    const database::Column* column = table.Find(name);
    if (column == nullptr || span.empty()) continue;
    const auto rows = warehouse.Query(
        fmt::format("SELECT 1 FROM {0} WHERE {1} >= :window_begin AND {1} < :window_end{2}",
                    table.sql, warehouse.tables().Quote(column->name),
                    warehouse.dialect().FirstRowOnly()),
        {{"window_begin", Instant{span.begin}}, {"window_end", Instant{span.end}}}, 1);
    if (rows.ok()) return std::optional(!rows->values.empty());
    if (!warehouse.alive() || absl::IsCancelled(rows.status())) return rows.status();
  }
  return std::optional<bool>();
}

}  // namespace

absl::Status GuardRewoundRows(Invocation& invocation,
                              const std::vector<replay::Finding>& findings) {
  database::Connection& warehouse = invocation.warehouse();
  if (warehouse.witness() == nullptr || replay::Rewound(findings).empty()) return absl::OkStatus();
  const plan::Plan& plan = invocation.context().plan;
  const replay::State& state = invocation.state();
  WL_ASSIGN(database::Receipts found, warehouse.receipts().Read(false));
  const std::int64_t head = found.heads[state.binding.journal].event;
  // Up to here, a table's rows may be those of any of its writers.
  std::map<std::string, Time> loaded;
  for (const auto& [id, receipt] : found.by_step) {
    if (!receipt.watermark) continue;
    for (const std::string& table : state.EffectsOf(id).With(use::kAdds)) {
      Time& highest = loaded.try_emplace(table, *receipt.watermark).first->second;
      highest = std::max(highest, *receipt.watermark);
    }
  }
  const replay::Staging staging(plan, state);
  std::vector<std::string> lines;
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const replay::StepState& own = state.Of(plan.steps[index].id);
    const std::optional<Time> theirs = found.by_step[own.id].watermark;
    const std::optional<Time> ours = own.receipt.watermark;
    if (!theirs || !ours || *ours <= *theirs) continue;
    std::set<std::string> columns;
    AddWindowColumns(staging, index, columns);
    for (const std::string& name : replay::TablesThatDouble(staging, state, index)) {
      WL_ASSIGN(const std::optional<database::Table> table, warehouse.tables().Describe(name));
      if (!table) continue;
      const Time from = loaded.try_emplace(name, *theirs).first->second;
      WL_ASSIGN(const std::optional<bool> holds,
                HoldsRowsOf(warehouse, *table, columns, {from, *ours}));
      // A restore takes the head of the journal back too.
      if (!holds.value_or(own.completed_event > 0 && head >= own.completed_event)) continue;
      lines.push_back(fmt::format("`{}` would load {} again into `{}`, which {} rows of that time",
                                  own.id, FormatWindow({*theirs, *ours}), name,
                                  holds ? "still holds" : "may still hold"));
    }
  }
  if (lines.empty()) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline = "the receipts went back, but not the rest of the warehouse",
      .cause = absl::StrJoin(lines, "\n"),
      .safe = "nothing was changed",
      .next = "restore the data from the same backup as `windlass_receipts`, or delete those rows;"
              "\nthen run the command again, with `--force` if it still refuses;\nor `windlass "
              "reset --yes` to empty the tables and load them again"}
                           .Text());
}

}  // namespace windlass::engine
