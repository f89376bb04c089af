#include "cubes/design.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace windlass::cubes {
namespace {

// Visits every set by splitting the groups of a smaller one by one more column. A row that is
// alone in its group stays so in every larger set, and is only counted from there on.
class GroupCounter {
 public:
  GroupCounter(const Sample& sample, std::int64_t rows)
      : sample_(sample),
        rows_(static_cast<double>(rows)),
        levels_(sample.columns.size() + 2),
        sizes_(sample.partitions.size()),
        places_(sample.partitions.size()),
        groups_(size_t{1} << sample.columns.size()) {}

  std::vector<double> Count() && {
    Groups& all = levels_[0];
    all.rows.resize(sample_.partitions.size());
    std::iota(all.rows.begin(), all.rows.end(), 0);
    all.ends = {static_cast<std::uint32_t>(all.rows.size())};
    Split(all, sample_.partitions, levels_[1]);
    Visit(0, 0, 1);
    return std::move(groups_);
  }

 private:
  struct Groups {
    std::vector<std::uint32_t> rows;  // of groups of two or more, group after group
    std::vector<std::uint32_t> ends;
    size_t alone = 0;
  };

  void Split(const Groups& from, const std::vector<std::uint32_t>& values, Groups& to) {
    to.rows.resize(from.rows.size());
    to.ends.clear();
    to.alone = from.alone;
    std::uint32_t begin = 0;
    std::uint32_t filled = 0;
    for (const std::uint32_t end : from.ends) {
      present_.clear();
      for (std::uint32_t i = begin; i < end; ++i) {
        if (const std::uint32_t value = values[from.rows[i]]; sizes_[value]++ == 0) {
          present_.push_back(value);
        }
      }
      for (const std::uint32_t value : present_) {
        if (sizes_[value] == 1) {
          ++to.alone;
        } else {
          places_[value] = filled;
          to.ends.push_back(filled += sizes_[value]);
        }
      }
      for (; begin < end; ++begin) {
        const std::uint32_t row = from.rows[begin];
        if (sizes_[values[row]] > 1) to.rows[places_[values[row]]++] = row;
      }
      for (const std::uint32_t value : present_) sizes_[value] = 0;
    }
    to.rows.resize(filled);
  }

  void Visit(std::uint32_t set, size_t first_column, size_t level) {
    // Haas and Stokes's first-order jackknife, which PostgreSQL's ANALYZE uses too.
    const Groups& groups = levels_[level];
    const auto sampled = static_cast<double>(sample_.partitions.size());
    const auto alone = static_cast<double>(groups.alone);
    groups_[set] = (alone + static_cast<double>(groups.ends.size())) /
                   (1 - (1 - sampled / rows_) * alone / sampled);
    for (size_t column = first_column; column < sample_.columns.size(); ++column) {
      Split(groups, sample_.columns[column], levels_[level + 1]);
      Visit(set | 1U << column, column + 1, level + 1);
    }
  }

  const Sample& sample_;
  double rows_;
  std::vector<Groups> levels_;
  std::vector<std::uint32_t> sizes_;  // by value
  std::vector<std::uint32_t> places_;
  std::vector<std::uint32_t> present_;
  std::vector<double> groups_;
};

// Calls `visit` for the set and for each set within it.
void ForSubsets(std::uint32_t set, const auto& visit) {
  for (std::uint32_t subset = set;; subset = (subset - 1) & set) {
    visit(subset);
    if (subset == 0) return;
  }
}

// The most benefit per row among those that bring at least `share`, else the most benefit. With
// many columns, tiny roll-ups are the best per row, yet thousands would not reach the target.
std::uint32_t BestCandidate(const std::vector<double>& benefits, const std::vector<double>& groups,
                            double share) {
  const auto rank = [&](std::uint32_t set) {
    const bool enough = benefits[set] >= share;
    return std::pair(enough, enough ? benefits[set] / std::max(groups[set], 1.0) : benefits[set]);
  };
  std::uint32_t best = 0;
  for (std::uint32_t set = 1; set < benefits.size(); ++set) {
    if (rank(set) > rank(best)) best = set;
  }
  return best;
}

}  // namespace

std::vector<double> EstimateGroups(const Sample& sample, std::int64_t rows) {
  WL_CHECK(!sample.partitions.empty() && sample.columns.size() <= kMostDesignColumns);
  return GroupCounter(sample, rows).Count();
}

absl::StatusOr<Design> DesignRollUps(
    std::vector<double> groups, std::int64_t rows, double target,
    const std::function<absl::StatusOr<std::int64_t>(std::uint32_t columns)>& count) {
  WL_CHECK(rows > 0 && std::has_single_bit(groups.size()));
  constexpr int kCountsPerChoice = 3;       // each is a pass over the main table
  constexpr std::ptrdiff_t kAimedFor = 32;  // roll-ups; each adds to the work of every merge
  const auto sets = static_cast<std::uint32_t>(groups.size());
  const double whole = static_cast<double>(rows) * sets;
  std::vector<double> costs(sets, static_cast<double>(rows));
  std::vector<double> benefits(sets);
  std::vector<bool> counted(sets);
  groups.back() = static_cast<double>(rows);
  const auto weigh = [&](std::uint32_t set) {
    double benefit = 0;
    ForSubsets(set, [&](std::uint32_t s) { benefit += std::max(0.0, costs[s] - groups[set]); });
    benefits[set] = benefit;
  };

  Design design;
  double saved = 0;
  while (saved * 100 < target * whole && design.roll_ups.size() < kMostRollUps) {
    for (std::uint32_t set = 0; set < sets; ++set) weigh(set);
    const double share =
        (target * whole / 100 - saved) /
        static_cast<double>(std::max<std::ptrdiff_t>(1, kAimedFor - std::ssize(design.roll_ups)));
    std::uint32_t best = BestCandidate(benefits, groups, share);
    for (int counts = 1; !counted[best] && benefits[best] > 0; ++counts) {
      WL_ASSIGN(const std::int64_t exact, count(best));
      counted[best] = true;
      groups[best] = static_cast<double>(exact);
      weigh(best);
      if (counts >= kCountsPerChoice && (benefits[best] > 0 || counts >= kAimedFor)) break;
      best = BestCandidate(benefits, groups, share);
    }
    if (benefits[best] <= 0) break;
    saved += benefits[best];
    ForSubsets(best, [&](std::uint32_t s) { costs[s] = std::min(costs[s], groups[best]); });
    design.roll_ups.push_back({best, static_cast<std::int64_t>(groups[best])});
  }
  design.gain = saved * 100 / whole;
  // Measured, a row of the result takes as long as reading 5 rows on SQLite, and 20 on PostgreSQL.
  constexpr double kRowsPerGroup = 10;
  const double results = kRowsPerGroup * std::accumulate(groups.begin(), groups.end(), 0.0);
  design.time_gain = saved * 100 / (whole + results);
  return design;
}

}  // namespace windlass::cubes
