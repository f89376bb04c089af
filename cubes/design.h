// Aggregation design: which roll-ups make a cube's queries cheap. No I/O of its own.
//
// A set of `by` columns is a number, with a bit for each. Every set is taken to be asked for
// equally often, and to cost the rows of the smallest table that has all its columns.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/status.h"

namespace windlass::cubes {

inline constexpr int kMostDesignColumns = 16;
inline constexpr int kMostRollUps = 128;

// Rows of the main table, column by column, each value as a small number that stands for it.
struct Sample {
  std::vector<std::uint32_t> partitions;
  std::vector<std::vector<std::uint32_t>> columns;
};

// For each set, the groups that it would have in all `rows`; exact if the sample is all of them.
std::vector<double> EstimateGroups(const Sample& sample, std::int64_t rows);

struct Design {
  struct Choice {
    std::uint32_t columns = 0;
    std::int64_t rows = 0;
  };
  std::vector<Choice> roll_ups;  // in the order of choice
  double gain = 0;               // percent off the mean cost
  // Percent off the mean time. A query also spends that on its result's rows, which no roll-up
  // saves.
  double time_gain = 0;
};

// Picks greedily by benefit per row until the gain is `target` percent, nothing helps, or there
// are kMostRollUps. The estimates only suggest sets; `count` measures each before it is chosen.
absl::StatusOr<Design> DesignRollUps(
    std::vector<double> groups, std::int64_t rows, double target,
    const std::function<absl::StatusOr<std::int64_t>(std::uint32_t columns)>& count);

}  // namespace windlass::cubes
