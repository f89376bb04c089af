#include "loaders/model/record.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "base/sha256.h"
#include "database/tables.h"

namespace windlass::loaders::model {
namespace {

constexpr std::string_view kRecordColumns =
    "target, plan, step, materialize, lineage, shape, inputs, version, rules";

std::string RecordsTable(database::Connection& warehouse) {
  return warehouse.receipts().Qualified("windlass_models");
}

// To spare every model a round trip, the same query also finds out what `relation` is.
absl::StatusOr<std::map<std::string, Record>> ReadRecords(database::Connection& warehouse,
                                                          std::span<const std::string> tables,
                                                          Relation& relation) {
  Bindings keys = relation.names();
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const std::string& table : tables) {
    names.push_back(fmt::format("t{}", names.size()));
    keys[names.back()] = table;
  }
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(
                fmt::format("SELECT {}, ({} LIMIT 1) FROM {} WHERE target IN (:{})", kRecordColumns,
                            relation.KindQuery(), RecordsTable(warehouse), fmt::join(names, ", :")),
                keys, database::Connection::kAllRows));
  std::map<std::string, Record> records;
  for (const std::vector<Scalar>& row : rows.values) {
    const auto text = [&row](size_t at) { return FormatScalar(row[at]); };
    records[text(0)] = {text(0), text(1), text(2), text(3), text(4),
                        text(5), text(6), text(7), text(8)};
    relation.SetKind(row.back());
  }
  if (records.empty()) WL_TRY(relation.AskKind());
  return records;
}

// Empty if the table may have changed without a record of that.
absl::StatusOr<std::string> MirroredVersion(Attempt& attempt, const std::string& table) {
  database::Connection& warehouse = attempt.warehouse;
  WL_ASSIGN(const std::string target, warehouse.tables().QuoteTable(table));
  WL_ASSIGN(
      const database::Rows rows,
      warehouse.Query(
          fmt::format(
              "SELECT version FROM {} WHERE target = :target AND plan <> '' AND state = 'kept'",
              warehouse.receipts().Qualified("windlass_mirrors")),
          {{"target", target}}, 1));
  return rows.values.empty() ? "" : FormatScalar(rows.values[0][0]);
}

}  // namespace

absl::StatusOr<Standing> ReadStanding(Attempt& attempt, const plan::Model& model) {
  std::vector<std::string> tables = model.read_models;
  tables.push_back(model.table);
  WL_ASSIGN(Relation relation, Relation::Named(attempt.warehouse, model.table));
  WL_ASSIGN(auto records, ReadRecords(attempt.warehouse, tables, relation));
  Standing standing{std::move(relation)};
  if (const auto own = records.find(model.table); own != records.end()) {
    if (own->second.plan != attempt.plan.name) {
      return With(
          Failed(fmt::format("`{}` is a model of the plan `{}`", model.table, own->second.plan)),
          Detail::kNext, "rename this model's file, or `forget` the model in that plan");
    }
    standing.own = own->second;
  }
  if (!model.repeatable || model.keeps_rows() || attempt.other_writers) return standing;
  // A date, or a time's text, may depend on the session's zone.
  std::string versions = model.lineage + attempt.plan.warehouse.timezone;
  for (const std::string& table : model.read_models) {
    const std::string& version = records[table].version;
    if (version.empty()) return standing;
    versions += " " + version;
  }
  for (const std::string& table : model.read_tables) {
    WL_ASSIGN(const std::string version, MirroredVersion(attempt, table));
    if (version.empty()) return standing;
    versions += " " + version;
  }
  standing.inputs = HexSha256(versions);
  return standing;
}

absl::Status NotOwn(const plan::Model& model) {
  return With(Failed(fmt::format("`{}` exists, and windlass did not make it as a model, so it will "
                                 "not replace it",
                                 model.table)),
              Detail::kNext,
              "rename the model's file, or rename or drop that table; then run `windlass run`");
}

absl::Status CheckOwnership(Attempt& attempt, const plan::Model& model) {
  WL_ASSIGN(const auto records,
            attempt.warehouse.tables().Describe(RecordsTable(attempt.warehouse)));
  if (!records) return NotOwn(model);
  WL_ASSIGN(const Standing standing, ReadStanding(attempt, model));
  return standing.own ? absl::OkStatus() : NotOwn(model);
}

absl::Status SaveRecord(database::Connection& warehouse, const Record& record, bool known) {
  const std::string sql =
      known ? fmt::format(
                  "UPDATE {} SET plan = :plan, step = :step, materialize = :materialize, "
                  "lineage = :lineage, shape = :shape, inputs = :inputs, version = :version, "
                  "rules = :rules WHERE target = :target",
                  RecordsTable(warehouse))
            : fmt::format(
                  "INSERT INTO {} ({}) VALUES (:target, :plan, :step, :materialize, :lineage, "
                  ":shape, :inputs, :version, :rules)",
                  RecordsTable(warehouse), kRecordColumns);
  return warehouse
      .Execute(sql, {{"target", record.target},
                     {"plan", record.plan},
                     {"step", record.step},
                     {"materialize", record.materialize},
                     {"lineage", record.lineage},
                     {"shape", record.shape},
                     {"inputs", record.inputs},
                     {"version", record.version},
                     {"rules", record.rules}})
      .status();
}

absl::StatusOr<std::vector<std::string>> TablesBuiltFor(database::Connection& warehouse,
                                                        const std::string& plan,
                                                        const std::string& step) {
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(fmt::format("SELECT target FROM {} WHERE plan = :plan AND step = :step",
                                        RecordsTable(warehouse)),
                            {{"plan", plan}, {"step", step}}, database::Connection::kAllRows));
  std::vector<std::string> tables;
  tables.reserve(rows.values.size());
  for (const std::vector<Scalar>& row : rows.values) tables.push_back(FormatScalar(row[0]));
  return tables;
}

absl::Status MarkAfresh(database::Connection& warehouse, const std::string& plan,
                        const std::string& step) {
  return warehouse
      .Execute(fmt::format("UPDATE {} SET lineage = '', shape = '', inputs = '' "
                           "WHERE plan = :plan AND step = :step",
                           RecordsTable(warehouse)),
               {{"plan", plan}, {"step", step}})
      .status();
}

absl::Status DeleteRecords(database::Connection& warehouse, const std::string& plan,
                           const std::string& step) {
  return warehouse
      .Execute(fmt::format("DELETE FROM {} WHERE plan = :plan AND step = :step",
                           RecordsTable(warehouse)),
               {{"plan", plan}, {"step", step}})
      .status();
}

}  // namespace windlass::loaders::model
