// What `check` says about a cube.
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "cubes/aggregate.h"
#include "cubes/build.h"
#include "cubes/steps.h"
#include "cubes/views.h"

namespace windlass::cubes {
namespace {

// The quoted columns of each index that can seek a range among all rows.
absl::StatusOr<std::map<std::string, Strings>> RangeIndexes(Session& session,
                                                            const database::Table& table) {
  const char* const sql =
      session.postgres()
          ? "SELECT indexrelid::text, attname::text FROM pg_index "
            "JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = c.relam "
            "CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS k(number, place) "
            "LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = k.number "
            "WHERE indrelid = to_regclass(:name) AND indisvalid AND indpred IS NULL "
            "AND amname IN ('btree', 'brin') ORDER BY k.place"
          : "SELECT l.name, i.name FROM pragma_index_list(:name) l, pragma_index_info(l.name) i "
            "WHERE NOT l.partial ORDER BY i.seqno";
  WL_ASSIGN(const std::vector<Strings> rows,
            session.Select(sql, {{"name", session.postgres() ? table.sql : table.name}}));
  std::map<std::string, Strings> indexes;
  for (const Strings& row : rows) indexes[row[0]].push_back(Quote(row[1]));
  // SQLite's INTEGER PRIMARY KEY is the table's own order, and is part of every index.
  if (!session.postgres() && table.primary_key.size() == 1 &&
      Lower(table.Find(table.primary_key[0])->type) == "integer") {
    indexes[""];
    for (auto& [name, columns] : indexes) columns.push_back(Quote(table.primary_key[0]));
  }
  return indexes;
}

absl::Status AdviseOnIndexes(Session& session, const std::string& step, const plan::Cube& cube,
                             const database::Table& fact, const Build& build, Strings& warnings) {
  WL_ASSIGN(const auto indexes, RangeIndexes(session, fact));
  const auto want = [&](const Strings& columns, std::string_view cost) {
    for (const auto& [name, has] : indexes) {
      if (has[0] == columns[0] && Contains(has, columns.back())) return;
    }
    const std::string name =
        absl::StrReplaceAll(fact.name + "_" + Join(columns, "_"), {{"\"", ""}});
    warnings.push_back(
        fmt::format("`{}` lacks an index for `{}`, so {}: CREATE INDEX {} ON {} ({})", fact.name,
                    step, cost, Quote(name), fact.sql, Join(columns)));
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
  Session session(attempt);
  const std::string& step = attempt.step.id;
  WL_TRY(OwnObjectExists(session, {.plan = attempt.plan.name, .step = step}).status());
  WL_ASSIGN(const std::optional<Source> source, InspectFact(session, cube));
  if (!source) {
    warnings.push_back(
        fmt::format("`{}` was not checked: `{}` does not exist yet; an earlier step may make it",
                    step, cube.fact));
    return absl::OkStatus();
  }
  WL_ASSIGN(const Build build, ResolveCube(session, cube, *source));
  const std::string sql = absl::StrReplaceAll(SelectFromFacts(build, cube, "1 = 1"),
                                              {{":windlass_part", "0"}, {":windlass_batch", "0"}});
  if (absl::Status status = attempt.warehouse.Validate(sql, attempt.plan.vars); !status.ok()) {
    // The table is there, so what is missing is a mistake.
    return With(Failed(MessageOf(status)), Detail::kSql, sql);
  }
  if (cube.incremental && !cube.processing_key.empty() && !build.unmergeable.empty()) {
    warnings.push_back(fmt::format("`{}` is refreshed in every load: {}", step, build.unmergeable));
  }
  if (!session.postgres()) {
    WL_ASSIGN(const std::string mode, session.Value("SELECT * FROM pragma_journal_mode"));
    if (mode != "wal")
      warnings.emplace_back(
          "the warehouse is not in WAL mode, so loads and the readers of cubes wait for each "
          "other: PRAGMA journal_mode = WAL");
  }
  if (source->table.view) return absl::OkStatus();
  return AdviseOnIndexes(session, step, cube, source->table, build, warnings);
}

}  // namespace windlass::cubes
