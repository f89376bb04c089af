#include "cubes/recount.h"

#include <absl/strings/str_split.h>

#include "cubes/aggregate.h"

namespace windlass::cubes {
namespace {

// `row` has the number of facts, the sum of their keys, and the further aggregate.
void AddToCount(const Strings& row, Count& count) {
  count.facts += ToInteger(row[0]);
  AddToKeySum(row[1], count.key_sum);
  if (!row[2].empty()) count.extras.push_back(row[2]);
}

}  // namespace

absl::StatusOr<bool> NeedsRecount(Warehouse& warehouse, const plan::Cube& cube, const Build& build,
                                  const Partition& partition) {
  if (cube.recount) return true;
  // With one column for both keys, NULLs belong to the first partition.
  if (!build.null_processing_keys || (partition.number != 1 && !build.crossed())) return false;
  return AnyFact(warehouse, build, SelectFacts(warehouse, build, partition, Facts::kUpTo, "", ""));
}

absl::StatusOr<bool> AnyFact(Warehouse& warehouse, const Build& build, const Strings& conditions) {
  for (const std::string& condition : conditions) {
    // Without the order, a planner may read the table from its start and hope for an early hit.
    WL_ASSIGN(const std::string found,
              warehouse.Value(fmt::format("SELECT 1 FROM {} WHERE {} ORDER BY {} LIMIT 1",
                                          build.fact, condition, build.processing_key)));
    if (!found.empty()) return true;
  }
  return false;
}

absl::StatusOr<Count> CountFacts(Warehouse& warehouse, const Build& build,
                                 const Partition& partition, const std::string& upto,
                                 const std::string& extra) {
  Count count;
  for (const std::string& condition :
       SelectFacts(warehouse, build, partition, Facts::kUpTo, "", upto)) {
    const std::string sql =
        fmt::format("SELECT count(*), {}, {} FROM {} WHERE {}", KeySumSql(build, build.key_number),
                    extra, build.fact, condition);
    WL_ASSIGN(const Strings row,
              warehouse.attempt()->part > 0 ? warehouse.RunForRow(sql) : warehouse.Row(sql));
    AddToCount(row, count);
  }
  return count;
}

absl::StatusOr<std::map<std::int64_t, Count>> CountAtOnce(
    Warehouse& warehouse, const Build& build, std::span<const Partition* const> partitions,
    const std::string& extra) {
  std::map<std::int64_t, Count> counts;
  if (!warehouse.fragments().statements.subqueries_seek || !build.plain) return counts;
  Strings ranges;
  for (const Partition* partition : partitions) {
    if (!partition->keys.from || (partition->number == 1 && build.null_partition_keys)) continue;
    const std::string from = KeyLiteral(warehouse.fragments(), build.form, *partition->keys.from);
    const std::string to = KeyLiteral(warehouse.fragments(), build.form, *partition->keys.to);
    if (from.empty() || to.empty()) continue;
    ranges.push_back(fmt::format("({}, {}, {})", partition->number, from, to));
  }
  if (ranges.empty()) return counts;
  WL_ASSIGN(const std::vector<Strings> rows,
            warehouse.Select(fmt::format(
                "SELECT windlass_range.column1, (SELECT count(*) || ' ' || coalesce({0}, 0) || ' ' "
                "|| coalesce({1}, '') FROM {2} WHERE {3} >= windlass_range.column2 AND {3} < "
                "windlass_range.column3) FROM (VALUES {4}) AS windlass_range",
                KeySumSql(build, build.key_number), extra, build.fact, build.partition_key,
                Join(ranges))));
  for (const Strings& row : rows) {
    AddToCount(absl::StrSplit(row[1], absl::MaxSplits(' ', 2)), counts[ToInteger(row[0])]);
  }
  return counts;
}

}  // namespace windlass::cubes
