// What `check` says about a cube.
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "base/sha256.h"
#include "cubes/aggregate.h"
#include "cubes/build.h"
#include "cubes/steps.h"
#include "cubes/views.h"

namespace windlass::cubes {
namespace {

// The quoted columns of each index that can seek a range among all rows.
absl::StatusOr<std::map<std::string, Strings>> RangeIndexes(Warehouse& warehouse,
                                                            const database::Table& table) {
  const sql::CubeSql::Catalog& catalog = warehouse.fragments().catalog;
  WL_ASSIGN(const std::vector<Strings> rows,
            warehouse.Select(catalog.range_indexes(), Warehouse::About(table)));
  std::map<std::string, Strings> indexes;
  for (const Strings& row : rows) indexes[row[0]].push_back(warehouse.Quote(row[1]));
  if (catalog.integer_key_orders_rows && table.primary_key.size() == 1 &&
      Lower(table.Find(table.primary_key[0])->type) == "integer") {
    indexes[""];
    for (auto& [name, columns] : indexes) columns.push_back(warehouse.Quote(table.primary_key[0]));
  }
  return indexes;
}

absl::Status AdviseOnIndexes(Warehouse& warehouse, const std::string& step, const plan::Cube& cube,
                             const database::Table& fact, const Build& build, Strings& warnings) {
  WL_ASSIGN(const auto indexes, RangeIndexes(warehouse, fact));
  const auto want = [&](const Strings& columns, std::string_view cost) {
    for (const auto& [name, has] : indexes) {
      if (has[0] == columns[0] && Contains(has, columns.back())) return;
    }
    constexpr size_t kLongestName = 63;  // that every database takes
    std::string name = fact.name;
    for (const std::string& column : columns) name += "_" + sql::ParseTableName(column)->name;
    if (name.size() > kLongestName) name = "index_" + HexSha256(name).substr(0, 16);
    warnings.push_back(
        fmt::format("`{}` lacks an index for `{}`, so {}: CREATE INDEX {} ON {} ({})", fact.name,
                    step, cost, warehouse.Quote(name), fact.sql, Join(columns)));
  };
  const bool merges = build.unmergeable.empty();
  if (merges) want({build.processing_key}, "every load reads all facts to find the new ones");
  if (merges && build.crossed() && cube.recount) {
    want({build.partition_key, build.processing_key}, "each partition's recount reads the table");
  } else if (!build.partition_key.empty() && (!merges || build.crossed())) {
    want({build.partition_key}, "each partition reads all facts to find its own");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckCube(loaders::Attempt& attempt, const plan::Cube& cube, Strings& warnings) {
  Warehouse warehouse(attempt);
  const std::string& step = attempt.step.id;
  WL_TRY(OwnObjectExists(warehouse, {.plan = attempt.plan.name, .step = step}).status());
  WL_ASSIGN(const std::optional<Source> source, InspectFact(warehouse, cube));
  if (!source) {
    warnings.push_back(
        fmt::format("`{}` was not checked: `{}` does not exist yet; an earlier step may make it",
                    step, cube.fact));
    return absl::OkStatus();
  }
  WL_ASSIGN(const Build build, ResolveCube(warehouse, cube, *source));
  const std::string sql = absl::StrReplaceAll(SelectFromFacts(warehouse, build, cube, "1 = 1"),
                                              {{":windlass_part", "0"}, {":windlass_batch", "0"}});
  if (absl::Status status = attempt.warehouse.Validate(sql, attempt.plan.vars); !status.ok()) {
    // The table is there, so what is missing is a mistake.
    return With(Failed(MessageOf(status)), Detail::kSql, sql);
  }
  if (cube.incremental && !cube.processing_key.empty() && !build.unmergeable.empty()) {
    warnings.push_back(fmt::format("`{}` is refreshed in every load: {}", step, build.unmergeable));
  }
  if (const sql::Fragment& query = warehouse.fragments().catalog.reader_warning; !query.empty()) {
    WL_ASSIGN(std::string warning, warehouse.Value(query()));
    if (!warning.empty()) warnings.push_back(std::move(warning));
  }
  if (source->table.view) return absl::OkStatus();
  return AdviseOnIndexes(warehouse, step, cube, source->table, build, warnings);
}

}  // namespace windlass::cubes
