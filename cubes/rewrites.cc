// Tells cubes that a step may have changed their old facts, by rows in `windlass_rewrites`:
//
//   part  since
//   NULL  NULL   refresh every partition
//   N     NULL   refresh partition N
//   NULL  X      recount every partition, and look for rows written since the transaction X where
//                rows tell who wrote them
//
// The cubes are those that the warehouse knows, so it works for one that is disabled, out of the
// plan for a while, or another plan's.
#include "cubes/rewrites.h"

#include <algorithm>
#include <set>

#include "cubes/aggregate.h"
#include "cubes/loaders.h"
#include "cubes/notices.h"
#include "database/witness.h"
#include "sql/effects/finder.h"

namespace windlass::cubes {
namespace {

// By names without schemas, since each plan has its own way to look a table up.
bool ReadsAny(const sql::Catalog& catalog, const Build& build, const std::set<std::string>& names) {
  const Bindings no_vars;
  sql::EffectsFinder finder(catalog, no_vars);
  finder.AddScript("SELECT * FROM " + build.fact);
  for (const std::string& table : build.reads)
    finder.AddTable(sql::QuoteWith('"', table), use::kRead);
  const Effects reads = std::move(finder).Finish().effects;
  return reads.reads_unknown || std::ranges::any_of(reads.tables, [&names](const auto& table) {
           return names.contains(sql::BareName(table.first));
         });
}

// The cubes whose old facts a step with these effects may change.
absl::StatusOr<std::vector<Report>> CubesWithin(Warehouse& warehouse, const sql::Catalog& catalog,
                                                const Effects& effects) {
  if (!effects.Rewrites()) return std::vector<Report>();
  WL_ASSIGN(std::vector<Report> cubes, AllReports(warehouse));
  std::set<std::string> names;
  for (const std::string& table : effects.With(use::kRewrites)) names.insert(sql::BareName(table));
  std::erase_if(cubes, [&](const Report& cube) {
    return (!cube.live && !cube.next) || cube.newest().fact.empty() ||
           (!effects.writes_unknown && !ReadsAny(catalog, cube.newest(), names));
  });
  return cubes;
}

absl::Status Notify(Warehouse& warehouse, const Report& cube, const std::string& by,
                    std::string_view part, std::string_view since) {
  Bindings values = KeyOfReport(cube);
  values["by"] = by;
  return warehouse.Do(
      fmt::format("INSERT INTO windlass_rewrites VALUES (:plan, :step, :by, {}, {})", part, since),
      values);
}

absl::Status NotifyAll(Warehouse& warehouse, const std::vector<Report>& cubes,
                       const std::string& by, std::string_view since) {
  for (const Report& cube : cubes) WL_TRY(Notify(warehouse, cube, by, "NULL", since));
  return absl::OkStatus();
}

// For rows that do not say who wrote them. Temporary triggers, which only this connection has and
// only during this transaction, collect the keys of the old facts that the step writes.
class TriggerTrace {
 public:
  TriggerTrace(Warehouse& warehouse, Report cube)
      : warehouse_(warehouse), cube_(std::move(cube)), table_(cube_.Tag() + "_keys") {}

  absl::Status Start() {
    const Build& build = cube_.newest();
    if (!build.plain || build.processing_key.empty() || cube_.high.empty()) return absl::OkStatus();
    Strings keys = {build.processing_key};
    if (build.crossed()) keys.push_back(build.partition_key);
    WL_ASSIGN(const std::optional<database::Table> fact, warehouse_.Describe(build.fact));
    if (!fact || fact->view) return absl::OkStatus();
    for (const std::string& key : keys) {
      if (fact->Find(sql::BareName(key)) == nullptr) return absl::OkStatus();
    }
    WL_TRY(warehouse_.Do(fmt::format("CREATE TEMP TABLE {} AS SELECT {} FROM {} LIMIT 0", table_,
                                     Join(keys), build.fact)));
    for (const char* event : {"insert", "update"}) {
      WL_TRY(warehouse_.Do(fmt::format(
          "CREATE TEMP TRIGGER {0}_{1} AFTER {1} ON {2} WHEN coalesce(new.{3} <= {4}, 1) "
          "BEGIN INSERT INTO {0} VALUES (new.{5}); END",
          table_, event, build.fact, build.processing_key, cube_.high, Join(keys, ", new."))));
    }
    watched_ = fact->name;
    return warehouse_.Do(fmt::format("CREATE INDEX temp.{0}_i ON {0} ({1})", table_, keys.back()));
  }

  absl::Status Finish(const std::string& by) {
    if (watched_.empty()) return Notify(warehouse_, cube_, by, "NULL", "NULL");
    // They go with a table that is dropped or renamed.
    WL_ASSIGN(
        const std::string triggers,
        warehouse_.Value(
            warehouse_.fragments().tracing.count_temporary_triggers(),
            {{"name", watched_}, {"first", table_ + "_insert"}, {"second", table_ + "_update"}}));
    WL_TRY(Notify(warehouse_, cube_, by, "NULL", triggers == "2" ? "0" : "NULL"));
    WL_ASSIGN(const std::vector<Partition> partitions, ReadPartitions(warehouse_, cube_));
    for (const Partition& partition : partitions) {
      for (const std::string& condition :
           SelectFacts(warehouse_, cube_.newest(), partition, Facts::kUpTo, "", partition.seen)) {
        WL_ASSIGN(
            const std::string hit,
            warehouse_.Value(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", table_, condition)));
        if (!hit.empty())
          WL_TRY(Notify(warehouse_, cube_, by, std::to_string(partition.number), "NULL"));
      }
    }
    WL_TRY(warehouse_.Do(fmt::format("DROP TRIGGER IF EXISTS {}_insert", table_)));
    WL_TRY(warehouse_.Do(fmt::format("DROP TRIGGER IF EXISTS {}_update", table_)));
    return warehouse_.Do("DROP TABLE " + table_);
  }

 private:
  Warehouse& warehouse_;
  Report cube_;
  std::string table_;
  std::string watched_;  // the fact's name, once the triggers are on it
};

}  // namespace

absl::Status RecordingRewrites(loaders::Attempt& attempt, const sql::Catalog& catalog,
                               const Effects& may,
                               const std::function<absl::StatusOr<Effects>()>& work) {
  if (attempt.warehouse.dialect().cubes() == nullptr) return work().status();
  Warehouse warehouse(attempt);
  const std::string& by = attempt.step.id;
  const sql::Fragment& transaction = warehouse.fragments().tracing.transaction_id;
  std::string since = transaction.empty() ? "NULL" : transaction();
  std::vector<TriggerTrace> traces;
  std::set<std::string> traced;
  const bool atomic = attempt.step.atomic();
  if (!atomic || !warehouse.fragments().tracing.count_temporary_triggers.empty()) {
    WL_ASSIGN(const std::vector<Report> cubes, CubesWithin(warehouse, catalog, may));
    if (atomic) {
      for (const Report& cube : cubes) {
        traced.insert(cube.Tag());
        WL_TRY(traces.emplace_back(warehouse, cube).Start());
      }
    } else {
      if (!transaction.empty()) {
        WL_ASSIGN(since, warehouse.Value("SELECT " + since));
      }
      // Now, in case it is cut short; and again later, in case another plan takes this notice.
      WL_TRY(NotifyAll(warehouse, cubes, by, since));
    }
  }
  WL_ASSIGN(const Effects done, work());
  const absl::Status told = [&]() -> absl::Status {
    for (TriggerTrace& trace : traces) WL_TRY(trace.Finish(by));
    // A change of columns gives old rows other values, and leaves no trace in them.
    Effects altered;
    for (const Effects* known : {&may, &done}) {
      for (const std::string& table : known->With(use::kAlter)) altered.tables[table] = use::kAlter;
    }
    WL_ASSIGN(const std::vector<Report> untraced, CubesWithin(warehouse, catalog, altered));
    WL_TRY(NotifyAll(warehouse, untraced, by, "NULL"));
    WL_ASSIGN(std::vector<Report> cubes, CubesWithin(warehouse, catalog, done));
    std::erase_if(cubes, [&traced](const Report& cube) { return traced.contains(cube.Tag()); });
    return NotifyAll(warehouse, cubes, by, since);
  }();
  return told.ok() || atomic ? told : loaders::InDoubt(told);
}

absl::Status NoteLateRows(loaders::Attempt& attempt, const sql::Catalog& catalog,
                          std::span<const std::string> tables) {
  if (attempt.warehouse.dialect().cubes() == nullptr) return absl::OkStatus();
  Warehouse warehouse(attempt);
  Effects late;
  for (const std::string& table : tables) late.tables[table] = use::kUpdate;
  WL_ASSIGN(const std::vector<Report> cubes, CubesWithin(warehouse, catalog, late));
  const sql::Fragment& transaction = warehouse.fragments().tracing.transaction_id;
  return NotifyAll(warehouse, cubes, attempt.step.id, transaction.empty() ? "0" : transaction());
}

absl::Status NoteUntracedRewrites(const plan::Plan& plan, database::Connection& connection,
                                  const sql::Catalog& catalog, const Effects& effects,
                                  const std::string& by) {
  if (connection.dialect().cubes() == nullptr) return absl::OkStatus();
  Warehouse warehouse(plan, connection);
  WL_ASSIGN(const std::vector<Report> cubes, CubesWithin(warehouse, catalog, effects));
  return NotifyAll(warehouse, cubes, by, "NULL");
}

absl::Status ResetReports(const plan::Plan& plan, database::Connection& connection) {
  if (connection.dialect().cubes() == nullptr) return absl::OkStatus();
  Warehouse warehouse(plan, connection);
  WL_ASSIGN(std::vector<Report> reports, AllReports(warehouse));
  for (Report& own : reports) {
    if (own.plan != plan.name) continue;
    if (own.live) own.live->signature.clear();
    if (own.next) own.next->signature.clear();
    own.high.clear();
    WL_TRY(SaveReport(warehouse, own));
  }
  if (reports.empty() || connection.witness() == nullptr) return absl::OkStatus();
  WL_ASSIGN(const auto catalog, connection.witness()->ReadCatalog({}));
  sql::EffectsFinder finder(*catalog, plan.vars);
  for (const plan::Step& step : plan.steps) {
    for (const std::string& table : step.targets) finder.AddTable(table, use::kEmpty);
  }
  WL_ASSIGN(const std::vector<Report> cubes,
            CubesWithin(warehouse, *catalog, std::move(finder).Finish().effects));
  return NotifyAll(warehouse, cubes, "reset", "NULL");
}

}  // namespace windlass::cubes
