#include "engine/effects/environments.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "database/tables.h"
#include "database/witness.h"
#include "engine/effects/analysis.h"
#include "engine/effects/records.h"
#include "engine/world.h"
#include "loaders/loader.h"
#include "replay/dependencies.h"
#include "sql/model_sql.h"

namespace windlass::engine {
namespace {

using PlacedTable = std::pair<std::string, std::string>;

// The catalog's path lacks a schema that is not made yet.
std::string HomeSchema(const plan::Plan& plan, const sql::Catalog& catalog) {
  return plan.warehouse.schema.empty() && !catalog.path.empty() ? catalog.path.front()
                                                                : plan.warehouse.schema;
}

// A name without a schema is looked up `among` these schemas, and is else in `home`.
std::vector<PlacedTable> PlacedTables(const std::vector<std::string>& names,
                                      const sql::Catalog& catalog,
                                      const std::vector<std::string>& among,
                                      const std::string& home) {
  std::vector<PlacedTable> tables;
  for (const std::string& written : names) {
    const sql::TableName name = sql::ParseTableName(written).value_or(sql::TableName{"", written});
    std::string schema = catalog.Fold(name.schema, name.schema_quoted);
    if (schema.empty()) {
      const sql::Relation* found = catalog.Find(name, among);
      schema = catalog.Fold(found == nullptr ? home : found->schema, true);
    }
    tables.emplace_back(std::move(schema), catalog.Fold(name.name, name.name_quoted));
  }
  return tables;
}

// A step that names its tables as it runs has the same ones wherever it has the same schema, so its
// id, which no table's name can be confused with, stands for them.
std::vector<PlacedTable> PlacedWrites(const plan::Plan& plan, const plan::Step& step,
                                      const Effects& effects, const sql::Catalog& catalog) {
  const std::string home = HomeSchema(plan, catalog);
  std::vector<PlacedTable> tables =
      PlacedTables(effects.With(use::kWrites), catalog, catalog.path, home);
  if (const std::optional<std::string_view> schema = step.traits().schema) {
    tables.emplace_back(absl::AsciiStrToLower(schema->empty() ? home : std::string(*schema)),
                        step.id);
  }
  return tables;
}

std::string DescribeEnvironment(std::string_view name) {
  return name.empty() ? "the default environment" : fmt::format("the environment `{}`", name);
}

bool HasSchemas(const sql::Dialect& dialect) { return !dialect.models()->create_schema.empty(); }

// Each `windlass_effects` that this user can see, as SQL names it, by schema.
absl::StatusOr<std::map<std::string, std::string>> EffectsTables(database::Connection& warehouse,
                                                                 const std::string& home) {
  std::map<std::string, std::string> tables;
  if (!HasSchemas(warehouse.dialect())) {
    WL_ASSIGN(const auto own, warehouse.tables().Describe("windlass_effects"));
    if (own) tables[home] = own->sql;
    return tables;
  }
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query("SELECT table_schema FROM information_schema.tables "
                            "WHERE table_name = 'windlass_effects'",
                            {}, database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    const std::string schema = FormatScalar(row[0]);
    tables[schema] = warehouse.tables().Quote(schema) + ".windlass_effects";
  }
  return tables;
}

// An error that comes of this user's rights, and not of the connection.
bool IsDenied(const absl::Status& status) {
  const std::string code = DetailOf(status, Detail::kCode);
  return code.starts_with("42") && !absl::IsUnavailable(status);
}

// What one other plan has recorded in one schema.
struct OthersRecords {
  std::string schema;
  std::string table;  // that holds them
  std::string plan;
  std::map<std::string, EffectsRecord> steps;
};

// What this user may not read, or what was dropped just now, is left out.
absl::StatusOr<std::vector<OthersRecords>> ReadOthersRecords(const plan::Plan& plan,
                                                             database::Connection& warehouse,
                                                             const sql::Catalog& catalog) {
  WL_ASSIGN(const auto tables, EffectsTables(warehouse, HomeSchema(plan, catalog)));
  std::vector<OthersRecords> all;
  for (const auto& [schema, table] : tables) {
    auto by_plan = ReadOthersEffectsRecords(warehouse, table, plan.name);
    if (!by_plan.ok() && IsDenied(by_plan.status())) continue;
    WL_TRY(by_plan.status());
    for (auto& [other, steps] : *by_plan) all.push_back({schema, table, other, std::move(steps)});
  }
  return all;
}

// The tables that enabled steps read for the sake of one that loads each window only once.
std::set<PlacedTable> ReadByWindows(const plan::Plan& plan, const replay::State& state,
                                    const sql::Catalog& catalog) {
  const replay::Graph graph(state);
  std::vector<bool> marked;
  marked.reserve(graph.nodes().size());
  for (const replay::Node& node : graph.nodes()) {
    const replay::Planned& planned = graph.PlannedOf(node);
    marked.push_back(planned.enabled && planned.kind == replay::StepKind::Windowed &&
                     !planned.timeless);
  }
  marked = replay::Dependencies(state, graph, {.presumed = false, .changes_in_order = false})
               .WithUpstream(std::move(marked));
  std::set<PlacedTable> read;
  for (size_t node = 0; node < marked.size(); ++node) {
    if (!marked[node]) continue;
    const std::vector<std::string> names = state.EffectsOf(graph.nodes()[node].id).With(use::kRead);
    for (PlacedTable& table :
         PlacedTables(names, catalog, catalog.path, HomeSchema(plan, catalog))) {
      read.insert(std::move(table));
    }
  }
  return read;
}

}  // namespace

absl::StatusOr<FeedingSteps> DefaultFeeders(const plan::Plan& plan, const replay::State& state,
                                            database::Connection& warehouse,
                                            const sql::Catalog& catalog) {
  FeedingSteps feeders;
  if (plan.environment.empty() || !plan.has_environments || warehouse.witness() == nullptr)
    return feeders;
  const std::set<PlacedTable> read = ReadByWindows(plan, state, catalog);
  const auto is_read = [&read](const PlacedTable& table) { return read.contains(table); };
  WL_ASSIGN(const auto all, ReadOthersRecords(plan, warehouse, catalog));
  for (const OthersRecords& other : all) {
    if (!plan::EnvironmentOf(other.plan).empty()) continue;
    for (const auto& [step, record] : other.steps) {
      if (std::ranges::any_of(PlacedTables(record.seen.With(use::kAdds), catalog, {}, other.schema),
                              is_read)) {
        feeders[{HasSchemas(warehouse.dialect()) ? other.schema : "", other.plan}].insert(step);
      }
    }
  }
  return feeders;
}

absl::StatusOr<OtherEnvironments> OtherEnvironments::Find(const Context& context,
                                                          database::Connection& warehouse,
                                                          const sql::Catalog& catalog) {
  OtherEnvironments others;
  if (!context.plan.has_environments || warehouse.witness() == nullptr) return others;
  for (const std::shared_ptr<const plan::Plan>& other : context.plan.neighbours) {
    WL_TRY(others.AddPlanned(context, *other, catalog));
  }
  WL_TRY(others.AddRecorded(context.plan, warehouse, catalog));
  return others;
}

absl::Status OtherEnvironments::AddPlanned(const Context& context, const plan::Plan& other,
                                           const sql::Catalog& own_catalog) {
  shared_ = true;
  std::shared_ptr<const sql::Catalog> theirs;
  if (other.warehouse.schema != context.plan.warehouse.schema) {
    // With our own login: theirs may not be ours to use.
    database::Settings settings =
        loaders::SettingsOf(context.plan, context.plan.warehouse, database::Role::kInspector);
    settings.schema = other.warehouse.schema;
    const auto connection = context.world.Connect(settings, Watch{&context.world.stop});
    if (connection.ok()) {
      WL_ASSIGN(theirs, (*connection)->witness()->ReadCatalog({}));
    } else if (IsDenied(connection.status())) {
      // We cannot write their own schema then, but their SQL may name another.
      auto empty = std::make_shared<sql::Catalog>(own_catalog.dialect());
      empty->letter_case = own_catalog.letter_case;
      theirs = std::move(empty);
    } else {
      return connection.status();
    }
  }
  const sql::Catalog& catalog = theirs ? *theirs : own_catalog;
  for (const plan::Step& step : other.steps) {
    if (!step.enabled) continue;
    WL_ASSIGN(const sql::Found found, Analyse(other, step, catalog, nullptr));
    for (Table& table : PlacedWrites(other, step, found.effects, catalog)) {
      writers_.try_emplace(std::move(table), Writer{other.name, step.id});
    }
  }
  return absl::OkStatus();
}

absl::Status OtherEnvironments::AddRecorded(const plan::Plan& plan, database::Connection& warehouse,
                                            const sql::Catalog& catalog) {
  WL_ASSIGN(const auto all, ReadOthersRecords(plan, warehouse, catalog));
  for (const OthersRecords& other : all) {
    if (plan::EnvironmentOf(other.plan) == plan.environment) continue;
    shared_ = shared_ || plan::PlanPartOf(other.plan) == plan::PlanPartOf(plan.name);
    for (const auto& [step, record] : other.steps) {
      for (Table& table : PlacedTables(record.seen.With(use::kWrites), catalog, {}, other.schema)) {
        writers_.try_emplace(std::move(table), Writer{other.plan, step, other.table});
      }
    }
  }
  return absl::OkStatus();
}

absl::Status OtherEnvironments::Guard(const plan::Plan& plan, const plan::Step& step,
                                      const Effects& effects, const sql::Catalog& catalog,
                                      bool watched) const {
  if (writers_.empty() && !shared_) return absl::OkStatus();
  const std::string place = fmt::format("{}:{}", plan.file, step.line);
  for (const Table& table : PlacedWrites(plan, step, effects, catalog)) {
    const auto found = writers_.find(table);
    if (found == writers_.end()) continue;
    const Writer& writer = found->second;
    const std::string_view theirs = plan::EnvironmentOf(writer.plan);
    const bool schemas = HasSchemas(catalog.dialect());
    std::string next = fmt::format(
        "give `[env.{}]` a warehouse with {}, or add the step to its `disable`",
        plan.environment.empty() ? theirs : plan.environment,
        schemas ? "its own `url`;\nor with its own `schema`, and name the table without one"
                : "its own `url`");
    if (!step.enabled)
      next = "`reset` also empties a disabled step's tables; name the steps to reset";
    if (!writer.records.empty()) {
      next += fmt::format(
          ";\nif `{}` no longer loads this database, run `DELETE FROM {} WHERE plan = {};`",
          writer.plan, writer.records, sql::QuoteWith('\'', writer.plan));
    }
    const std::string name = schemas ? table.first + "." + table.second : table.second;
    return BadInput(Diagnostic{
        .headline =
            fmt::format("in {}, `{}` would write {} of {}", DescribeEnvironment(plan.environment),
                        step.id, table.second == step.id ? "the tables" : "`" + name + "`, a table",
                        DescribeEnvironment(theirs)),
        .place = place,
        .cause = fmt::format("`{}` of `{}` writes there too, so rows would be doubled or lost",
                             writer.step, writer.plan),
        .next = std::move(next)}
                        .Text());
  }
  if (!effects.writes_unknown || watched || !shared_ || plan.environment.empty()) {
    return absl::OkStatus();
  }
  return BadInput(Diagnostic{
      .headline = fmt::format("nothing shows which tables `{}` writes in {}", step.id,
                              DescribeEnvironment(plan.environment)),
      .place = place,
      .cause = "another environment has its tables in the same database",
      .next = fmt::format("name them with `targets = [\"TABLE\"]`, or `targets = []` for none;\nor "
                          "add the step to `disable` in `[env.{}]`",
                          plan.environment)}
                      .Text());
}

}  // namespace windlass::engine
