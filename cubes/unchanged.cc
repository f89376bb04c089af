#include "cubes/unchanged.h"

#include "cubes/aggregate.h"

namespace windlass::cubes {
namespace {

// Whether it has just the facts that it has counted, and none above its last.
absl::StatusOr<bool> RecountAgrees(Warehouse& warehouse, const Report& report,
                                   const Partition& partition) {
  const Build& build = *report.live;
  const std::string last = warehouse.fragments().keys.literal("max(" + build.processing_key + ")");
  std::int64_t facts = 0;
  std::int64_t key_sum = 0;
  for (const std::string& condition :
       SelectFacts(warehouse, build, partition, Facts::kUpTo, "", report.high)) {
    WL_ASSIGN(const std::vector<Strings> rows,
              warehouse.Select(
                  fmt::format("SELECT count(*), {}, {} FROM {} WHERE {}",
                              KeySumSql(build, build.key_number), last, build.fact, condition),
                  warehouse.plan().vars));
    const Strings& counts = rows.at(0);
    if (!counts[2].empty() && counts[2] != partition.last) return false;
    facts += ToInteger(counts[0]);
    AddToKeySum(counts[1], key_sum);
  }
  return facts == partition.facts && key_sum == partition.key_sum;
}

absl::StatusOr<bool> HasNoNewFacts(Warehouse& warehouse, const Report& report,
                                   const Partition& partition) {
  if (partition.seen == report.high) return true;
  for (const std::string& condition : SelectFacts(warehouse, *report.live, partition,
                                                  Facts::kBetween, partition.seen, report.high)) {
    WL_ASSIGN(const std::string found,
              warehouse.Value(
                  fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", report.live->fact, condition),
                  warehouse.plan().vars));
    if (!found.empty()) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::vector<int>> FindUnchanged(Warehouse& warehouse, const plan::Cube& cube,
                                               const Report& report,
                                               std::span<const Partition> partitions) {
  constexpr size_t kFewPartitions = 32;
  constexpr std::int64_t kMostFactsToCount = 100'000;
  std::vector<int> unchanged;
  if (partitions.size() <= kFewPartitions || report.next || !report.live->unmergeable.empty() ||
      warehouse.attempt()->mode != plan::Mode::kIncremental) {
    return unchanged;
  }
  for (const Partition& partition : partitions) {
    // Its own step would store how far it has looked.
    const bool level = partition.seen == (report.live->crossed() ? report.high : partition.last);
    if (!level || !partition.stale.empty() || partition.suspect ||
        (cube.recount && partition.facts > kMostFactsToCount)) {
      continue;
    }
    WL_ASSIGN(const bool same,
              (cube.recount ? RecountAgrees : HasNoNewFacts)(warehouse, report, partition));
    if (same) unchanged.push_back(static_cast<int>(partition.number));
  }
  return unchanged;
}

}  // namespace windlass::cubes
