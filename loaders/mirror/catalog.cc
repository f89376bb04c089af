#include "loaders/mirror/catalog.h"

#include <algorithm>
#include <array>

#include "database/tables.h"
#include "database/value_text.h"

namespace windlass::loaders::mirror {
namespace {

constexpr std::array<std::string_view, 4> kStateNames = {"claimed", "copied", "kept", "left"};
constexpr std::string_view kRecordColumns =
    "target, plan, step, origin, state, shape, signature, hashes, row_count, forgotten_at, version";

std::string CatalogTable(database::Connection& warehouse) {
  return warehouse.receipts().Qualified("windlass_mirrors");
}

}  // namespace

absl::StatusOr<Catalog> ReadCatalog(database::Connection& warehouse) {
  Catalog catalog;
  WL_ASSIGN(const auto table, warehouse.tables().Describe(CatalogTable(warehouse)));
  if (!table) return catalog;
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(fmt::format("SELECT {} FROM {}", kRecordColumns, table->sql), {},
                            database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    const auto text = [&row](size_t column) { return FormatScalar(row[column]); };
    const auto* state = std::ranges::find(kStateNames, text(4));
    if (state == kStateNames.end()) {
      return NeedsOperator(fmt::format(
          "the row of {} in `windlass_mirrors` is not one that windlass wrote", text(0)));
    }
    catalog[text(0)] = {text(0),
                        text(1),
                        text(2),
                        text(3),
                        static_cast<Record::State>(state - kStateNames.begin()),
                        text(5),
                        text(6),
                        text(7),
                        database::ParseInteger(text(8)).value_or(0),
                        database::ParseInteger(text(9)).value_or(0),
                        database::ParseInteger(text(10)).value_or(0)};
  }
  return catalog;
}

absl::Status DeleteRecord(database::Connection& warehouse, const std::string& target) {
  return warehouse
      .Execute(fmt::format("DELETE FROM {} WHERE target = :target", CatalogTable(warehouse)),
               {{"target", target}})
      .status();
}

absl::Status SaveRecord(database::Connection& warehouse, const Record& record) {
  WL_TRY(DeleteRecord(warehouse, record.target));
  return warehouse
      .Execute(fmt::format("INSERT INTO {} ({}) VALUES (:target, :plan, :step, :origin, :state, "
                           ":shape, :signature, :hashes, :row_count, :forgotten_at, :version)",
                           CatalogTable(warehouse), kRecordColumns),
               {{"target", record.target},
                {"plan", record.plan},
                {"step", record.step},
                {"origin", record.origin},
                {"state", std::string(kStateNames.at(static_cast<size_t>(record.state)))},
                {"shape", record.shape},
                {"signature", record.signature},
                {"hashes", record.ranges},
                {"row_count", record.rows},
                {"forgotten_at", record.forgotten_at},
                {"version", record.version}})
      .status();
}

absl::StatusOr<std::vector<std::string>> TablesOf(database::Connection& warehouse,
                                                  const std::string& plan,
                                                  const std::string& step) {
  WL_ASSIGN(const Catalog catalog, ReadCatalog(warehouse));
  std::vector<std::string> tables;
  for (const auto& [target, record] : catalog) {
    if (record.plan == plan && record.step == step && record.state != Record::State::kLeft) {
      tables.push_back(target);
    }
  }
  return tables;
}

}  // namespace windlass::loaders::mirror
