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
#include <algorithm>

#include "cubes/aggregate.h"
#include "cubes/loaders.h"
#include "cubes/source.h"

namespace windlass::cubes {
namespace {

// What a step may rewrite.
struct Reach {
  Strings tables;  // as written
  Strings words;   // of its SQL, any of which may be a table
  bool everything = false;
};

absl::StatusOr<std::vector<Report>> CubesWithin(Warehouse& warehouse, const Reach& reach) {
  WL_ASSIGN(std::vector<Report> cubes, AllReports(warehouse));
  std::erase_if(cubes, [](const Report& report) {
    return (!report.live && !report.next) || report.newest().fact.empty();
  });
  if (cubes.empty() || reach.everything) return cubes;
  Strings names = reach.words;
  for (const std::string& table : reach.tables) {
    names.push_back(sql::BareName(table));
    // Writing to a view, or to a parent, changes the tables beneath.
    WL_ASSIGN(const std::optional<Source> target, InspectSource(warehouse, table));
    if (target) names.insert(names.end(), target->reads.begin(), target->reads.end());
  }
  std::erase_if(cubes, [&names](const Report& cube) {
    return std::ranges::find_first_of(cube.newest().reads, names) == cube.newest().reads.end();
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

absl::Status NotifyAll(Warehouse& warehouse, const Reach& reach, const std::string& by,
                       bool traced) {
  WL_ASSIGN(const std::vector<Report> cubes, CubesWithin(warehouse, reach));
  const sql::Fragment& id = warehouse.fragments().tracing.transaction_id;
  for (const Report& cube : cubes) {
    WL_TRY(Notify(warehouse, cube, by, "NULL", traced && !id.empty() ? id() : "NULL"));
  }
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

class RewriteRecorder : public loaders::Loader {
 public:
  RewriteRecorder(std::unique_ptr<loaders::Loader> loader, Reach reach)
      : loader_(std::move(loader)), reach_(std::move(reach)) {}

  absl::Status Run(loaders::Attempt& attempt) const override {
    Warehouse warehouse(attempt);
    const std::string& by = attempt.step.id;
    if (!attempt.step.atomic()) {
      // Before, in case it is cut short; after, in case another plan took the notice meanwhile.
      WL_TRY(NotifyAll(warehouse, reach_, by, false));
      WL_TRY(loader_->Run(attempt));
      const absl::Status status = NotifyAll(warehouse, reach_, by, false);
      return status.ok() ? status : loaders::InDoubt(status);
    }
    if (warehouse.fragments().tracing.count_temporary_triggers.empty()) {
      WL_TRY(loader_->Run(attempt));
      return NotifyAll(warehouse, reach_, by, true);
    }
    WL_ASSIGN(std::vector<Report> cubes, CubesWithin(warehouse, reach_));
    std::vector<TriggerTrace> traces;
    for (Report& cube : cubes) WL_TRY(traces.emplace_back(warehouse, std::move(cube)).Start());
    WL_TRY(loader_->Run(attempt));
    for (TriggerTrace& trace : traces) WL_TRY(trace.Finish(by));
    return absl::OkStatus();
  }

  absl::Status Check(loaders::Attempt& attempt, Strings& warnings) const override {
    return loader_->Check(attempt, warnings);
  }
  std::vector<loaders::Sequence> Sequences() const override { return loader_->Sequences(); }

 private:
  std::unique_ptr<loaders::Loader> loader_;
  Reach reach_;
};

// Whether SQL of these words can put other rows in the place of old ones, unnoticed.
bool Removes(const Strings& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "delete" || words[i] == "truncate" || words[i] == "merge") return true;
    if (i > 0 && (words[i - 1] == "do" || words[i - 1] == "key") && words[i] == "update")
      return true;
    if (i > 0 && words[i - 1] == "replace" && words[i] == "into") return true;
    if (i > 0 && words[i - 1] == "drop" && words[i] == "table") return true;
  }
  return false;
}

std::optional<Reach> ReachOf(const plan::Plan& plan, const plan::Step& step,
                             const sql::Dialect& dialect) {
  const plan::Destination* into = step.into();
  const bool declared =
      !step.clear.empty() || (into != nullptr && into->write != plan::Write::kAppend);
  Reach reach{.tables = step.targets, .everything = !step.clear.empty() && step.targets.empty()};
  const auto add_words = [&](std::span<const plan::Script> scripts) {
    for (const plan::Script& script : scripts) {
      std::ranges::copy(sql::WordsOf(dialect, script.text), std::back_inserter(reach.words));
    }
  };
  add_words(step.clear);
  if (declared) return reach;
  if (step.traits().evidence != plan::Evidence::kSql) return std::nullopt;
  add_words(step.traits().scripts);
  // Recording costs the step its single round trip, so a plan without cubes is spared.
  if (Removes(reach.words) &&
      std::ranges::count(plan.steps, plan::Phase::kCube, &plan::Step::phase) > 0) {
    return reach;
  }
  return std::nullopt;
}

}  // namespace
std::unique_ptr<loaders::Loader> RecordingRewrites(const plan::Plan& plan, const plan::Step& step,
                                                   std::unique_ptr<loaders::Loader> loader) {
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  if (dialect.cubes() == nullptr || step.phase >= plan::Phase::kDimension) return loader;
  std::optional<Reach> reach = ReachOf(plan, step, dialect);
  if (!reach) return loader;
  return std::make_unique<RewriteRecorder>(std::move(loader), *std::move(reach));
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
  Reach reach;
  for (const plan::Step& step : plan.steps) {
    reach.tables.insert(reach.tables.end(), step.targets.begin(), step.targets.end());
  }
  return NotifyAll(warehouse, reach, "reset", false);
}

}  // namespace windlass::cubes
