// The loader of a model.
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/hint.h"
#include "loaders/action.h"
#include "loaders/model/builder.h"
#include "loaders/model/merge.h"
#include "loaders/model/origin.h"
#include "loaders/model/query.h"
#include "loaders/model/record.h"
#include "loaders/model/relation.h"
#include "loaders/rules.h"
#include "loaders/sql/sql.h"
#include "plan/rules.h"
#include "sql/effects/finder.h"
#include "sql/effects/tokens.h"
#include "sql/names.h"

namespace windlass::loaders {
namespace model {
namespace {

// A query in which each table that an earlier step would make anew is a CTE without rows.
struct WithStandIns {
  Sequence query;
  std::string ctes;
  bool complete = true;  // every other table that it reads exists
  bool exact = true;     // an error cannot be the fault of the CTEs
};

// Whether the query also has that name for a table in another schema, or for a CTE of its own.
bool IsNameShared(const sql::Dialect& dialect, const plan::Model& model, const std::string& name) {
  int uses = 0;
  for (const auto* read : {&model.read_models, &model.read_tables}) {
    for (const std::string& table : *read) {
      const auto parts = sql::ParseTableName(table);
      uses += parts.ok() && absl::EqualsIgnoreCase(parts->name, name) ? 1 : 0;
    }
  }
  const Bindings none;
  const sql::Tokens tokens(dialect, model.query.text, none);
  for (size_t at = 0; at < tokens.size(); ++at) {
    const bool defines = tokens[at + 1].Is("as") && tokens[at + 2].Is("(");
    uses += defines && absl::EqualsIgnoreCase(sql::NameIn(tokens[at]), name) ? 1 : 0;
  }
  return uses > 1;
}

absl::StatusOr<WithStandIns> StandIn(Attempt& attempt, const plan::Model& model) {
  const sql::Dialect& dialect = attempt.warehouse.dialect();
  WithStandIns result{QueryOf(model)};
  std::vector<std::string> tables;
  std::vector<std::string> ctes;
  for (const auto* read : {&model.read_models, &model.read_tables}) {
    for (const std::string& table : *read) {
      WL_ASSIGN(const std::string name, attempt.warehouse.tables().QuoteTable(table));
      const auto expected = attempt.expected->find(name);
      if (expected == attempt.expected->end()) {
        WL_ASSIGN(const Relation relation, Relation::Find(attempt.warehouse, table));
        result.complete = result.complete && relation.sort() != Sort::kMissing;
        continue;
      }
      std::vector<std::string> columns;
      for (const database::Column& column : expected->second) {
        // A history's times have no type here.
        const std::string null = column.type.empty() ? dialect.models()->time_value("NULL")
                                                     : dialect.models()->typed_null(column.type);
        columns.push_back(fmt::format("{} AS {}", null, sql::QuoteName(dialect, column.name)));
      }
      WL_ASSIGN(const sql::TableName parts, sql::ParseTableName(name));
      result.exact = result.exact && !IsNameShared(dialect, model, parts.name);
      tables.push_back(table);
      ctes.push_back(fmt::format("{} AS (SELECT {})", sql::QuoteName(dialect, parts.name),
                                 fmt::join(columns, ", ")));
    }
  }
  if (ctes.empty()) return result;
  result.query.sql = WithoutSchemas(dialect, result.query.sql, tables);
  result.ctes = fmt::format("{}", fmt::join(ctes, ", "));
  return result;
}

absl::StatusOr<std::vector<database::Column>> ColumnsWith(Attempt& attempt,
                                                          const WithStandIns& standing_in) {
  const auto& [query, ctes, complete, exact] = standing_in;
  if (ctes.empty()) return ColumnsOf(attempt, query);
  // Around the query, they cannot clash with its own CTEs. But there MariaDB hides them from these.
  auto columns = ColumnsOf(attempt, query, FromQuery(fmt::format("WITH {} SELECT * FROM ", ctes)));
  if (columns.ok()) return columns;
  auto joined = ColumnsOf(attempt, {WithCtes(attempt.warehouse.dialect(), ctes, query.sql)});
  return joined.ok() ? joined : columns;
}

class ModelLoader final : public Loader {
 public:
  ModelLoader(const plan::Step& step, const plan::Model& model, std::vector<Sequence> checks)
      : step_(step), model_(model), checks_(std::move(checks)) {}

  absl::Status Prepare(Attempt& attempt) const override {
    const bool apart = attempt.warehouse.dialect().abilities().ddl_commits;
    return apart ? Define(attempt, model_, checks_) : absl::OkStatus();
  }

  absl::Status Run(Attempt& attempt) const override { return Build(attempt, model_, checks_); }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const WithStandIns standing_in, StandIn(attempt, model_));
    auto columns = ColumnsWith(attempt, standing_in);
    // A CTE has no primary key, by which a GROUP BY may name fewer columns.
    const bool keyless = !standing_in.ctes.empty() && !model_.read_tables.empty() &&
                         absl::StrContains(MessageOf(columns.status()), "GROUP BY");
    if (!columns.ok() && (keyless || !standing_in.exact)) {
      warnings.push_back(fmt::format("{}: `{}` cannot be checked before its tables are made: {}",
                                     PlaceOf(standing_in.query), step_.id,
                                     MessageOf(columns.status())));
      return absl::OkStatus();
    }
    if (!columns.ok() && !standing_in.complete && MayBeMadeEarlier(attempt.plan)) {
      warnings.push_back(fmt::format("{}: `{}`: {}; an earlier step may make it",
                                     PlaceOf(standing_in.query), step_.id,
                                     MessageOf(columns.status())));
      return absl::OkStatus();
    }
    database::Table result{.name = model_.table};
    WL_ASSIGN(result.columns, std::move(columns));
    WL_ASSIGN(result.sql, attempt.warehouse.tables().QuoteTable(model_.table));
    WL_TRY(CheckColumns(attempt, model_, result));
    WL_TRY(CheckRuleColumns(attempt, result));
    if (model_.materialize == plan::Materialize::kHistory) {
      result.columns.insert(result.columns.end(), {{.name = "valid_from"}, {.name = "valid_to"}});
    }
    (*attempt.expected)[result.sql] = std::move(result.columns);
    WL_ASSIGN(const Relation relation, Relation::Find(attempt.warehouse, model_.table));
    if (relation.sort() == Sort::kMissing) return absl::OkStatus();
    WL_TRY(CheckOwnership(attempt, model_));
    return CheckSequences(checks_, attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override {
    std::vector<Sequence> sequences = {QueryOf(model_)};
    sequences.insert(sequences.end(), checks_.begin(), checks_.end());
    return sequences;
  }

  Outlook OutlookFrom(const std::string& position) const override {
    const Change change = ChangeSince(position, model_);
    if (KeepsOutdatedRows(change, model_)) {
      return {.intent = "goes on with its window",
              .warning = fmt::format(
                  "the old rows of `{}` came from other SQL: {}; `{}` computes them again",
                  step_.id, Describe(change), Hint({"reset", step_.id, "--yes"}))};
    }
    const bool goes_on =
        model_.materialize == plan::Materialize::kHistory && change > Change::kKind;
    if (change == Change::kNone || goes_on) {
      if (model_.materialize != plan::Materialize::kTable) return {};
      return {.intent = model_.repeatable
                            ? "is rebuilt, unless nothing that it reads has changed"
                            : "is rebuilt, since its SQL may give other rows each time"};
    }
    return {.intent = fmt::format("is {}, since {}", change == Change::kNew ? "built" : "rebuilt",
                                  Describe(change))};
  }

 private:
  static bool MayBeMadeEarlier(const plan::Plan& plan) {
    return plan.steps.front().phase != plan::Phase::kModel;
  }

  const plan::Step& step_;
  const plan::Model& model_;
  std::vector<Sequence> checks_;
};

const plan::Model& ModelOf(const plan::Step& step) {
  return *std::get<std::shared_ptr<const plan::Model>>(step.action);
}

absl::StatusOr<std::unique_ptr<Loader>> Make(const plan::Plan& plan, const plan::Step& step,
                                             const Functions& /*functions*/) {
  const plan::Model& model = ModelOf(step);
  WL_TRY(SplitScripts(plan, step, plan.warehouse, {&model.query, 1}).status());
  WL_ASSIGN(std::vector<Sequence> checks, SplitScripts(plan, step, plan.warehouse, step.checks));
  return std::make_unique<ModelLoader>(step, model, std::move(checks));
}

// The rows stay for readers until the model next runs.
absl::Status Reset(const plan::Plan& plan, database::Connection& warehouse) {
  for (const plan::Step& step : plan.steps) {
    if (step.phase == plan::Phase::kModel) WL_TRY(MarkAfresh(warehouse, plan.name, step.id));
  }
  return absl::OkStatus();
}

absl::Status AddEffects(const plan::Plan& /*plan*/, const plan::Step& step,
                        database::Connection* /*warehouse*/, sql::EffectsFinder& finder) {
  const plan::Model& model = ModelOf(step);
  Uses uses = model.materialize == plan::Materialize::kView ? use::kCreate : use::kInsert;
  if (model.materialize == plan::Materialize::kTable) uses |= use::kEmpty;
  if (!model.time_column.empty()) uses |= use::kDelete;
  if (!model.key.empty()) uses |= use::kUpsert;
  finder.AddTable(model.table, uses);
  if (!step.rules) return absl::OkStatus();
  for (const plan::Rules::Reference& reference : step.rules->references) {
    finder.AddTable(reference.table, use::kCheck);
  }
  return absl::OkStatus();
}

absl::Status Forget(const plan::Plan& plan, const std::string& step,
                    database::Connection& warehouse) {
  WL_ASSIGN(const std::vector<std::string> tables, TablesBuiltFor(warehouse, plan.name, step));
  for (const std::string& table : tables) {
    WL_ASSIGN(Relation relation, Relation::Find(warehouse, table));
    WL_TRY(relation.Drop());
    WL_TRY(relation.DropHeldRows());
  }
  return tables.empty() ? absl::OkStatus() : DeleteRecords(warehouse, plan.name, step);
}

}  // namespace
}  // namespace model

template <>
ActionCode CodeOf<std::shared_ptr<const plan::Model>>() {
  return {.make = model::Make,
          .runs_whole_step = true,
          .reset = model::Reset,
          .forget = model::Forget,
          .effects = model::AddEffects};
}

}  // namespace windlass::loaders
