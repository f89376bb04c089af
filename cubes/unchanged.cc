#include "cubes/unchanged.h"

#include <algorithm>

#include "cubes/aggregate.h"
#include "cubes/recount.h"

namespace windlass::cubes {
namespace {

constexpr size_t kFewPartitions = 32;
constexpr std::int64_t kMostFactsToCount = 100'000;

// Of `partitions`, those that have just the facts that they have counted, and none above the last.
absl::StatusOr<std::vector<int>> WithTheSameFacts(Warehouse& warehouse, const Report& report,
                                                  std::vector<const Partition*> partitions) {
  const Build& build = *report.live;
  std::erase_if(partitions, [](const Partition* one) { return one->facts > kMostFactsToCount; });
  const std::string last = warehouse.fragments().keys.literal("max(" + build.processing_key + ")");
  WL_ASSIGN(auto counts, CountAtOnce(warehouse, build, partitions, last));
  std::vector<int> numbers;
  for (const Partition* partition : partitions) {
    if (!counts.contains(partition->number)) {
      WL_ASSIGN(counts[partition->number],
                CountFacts(warehouse, build, *partition, report.high, last));
    }
    const Count& count = counts[partition->number];
    const auto is_last = [partition](const std::string& key) { return key == partition->last; };
    if (count.AgreesWith(*partition) && std::ranges::all_of(count.extras, is_last)) {
      numbers.push_back(static_cast<int>(partition->number));
    }
  }
  return numbers;
}

absl::StatusOr<std::vector<int>> WithoutNewFacts(Warehouse& warehouse, const plan::Cube& cube,
                                                 const Report& report,
                                                 std::span<const Partition* const> partitions) {
  const Build& build = *report.live;
  std::vector<int> numbers;
  for (const Partition* partition : partitions) {
    WL_ASSIGN(bool work, NeedsRecount(warehouse, cube, build, *partition));
    if (!work && partition->seen != report.high) {
      WL_ASSIGN(work, AnyFact(warehouse, build,
                              SelectFacts(warehouse, build, *partition, Facts::kBetween,
                                          partition->seen, report.high)));
    }
    if (!work) numbers.push_back(static_cast<int>(partition->number));
  }
  return numbers;
}

}  // namespace

absl::StatusOr<std::vector<int>> FindUnchanged(Warehouse& warehouse, const plan::Cube& cube,
                                               const Report& report,
                                               std::span<const Partition> partitions) {
  if ((cube.recount && partitions.size() <= kFewPartitions) || report.next ||
      !report.live->unmergeable.empty() || warehouse.attempt()->mode != plan::Mode::kIncremental) {
    return std::vector<int>();
  }
  std::vector<const Partition*> candidates;
  for (const Partition& partition : partitions) {
    // One that is behind needs its own step, which stores how far it has looked.
    const bool level = partition.seen == (report.live->crossed() ? report.high : partition.last);
    if (level && partition.stale.empty() && !partition.suspect) candidates.push_back(&partition);
  }
  return cube.recount ? WithTheSameFacts(warehouse, report, std::move(candidates))
                      : WithoutNewFacts(warehouse, cube, report, candidates);
}

}  // namespace windlass::cubes
