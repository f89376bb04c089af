#include "audit/html/layout.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

namespace windlass::audit::html {
namespace {

constexpr int kColumnPitch = Layout::kNodeWidth + 56;
constexpr int kNodeGap = 6;
constexpr int kLaneGap = 6;
constexpr int kPartGap = 18;

// A node, or a lane by which one node's arrows cross a column.
struct Spot {
  int column = 0;
  int part = 0;
  bool lane = false;
  std::vector<int> before;
  std::vector<int> after;
  int y = 0;  // of its middle

  int room() const { return lane ? kLaneGap : Layout::kNodeHeight + kNodeGap; }
};

class Arranger {
 public:
  Arranger(int count, const std::vector<std::pair<int, int>>& arrows)
      : count_(count), spots_(count) {
    for (const auto& [from, to] : std::set(arrows.begin(), arrows.end())) {
      spots_[from].after.push_back(to);
      spots_[to].before.push_back(from);
    }
    FindParts();
    FindColumns();
    AddLanes();
  }

  Layout Arrange() {
    std::map<int, std::map<int, std::vector<int>>> parts;
    for (int i = 0; i < std::ssize(spots_); ++i)
      parts[spots_[i].part][spots_[i].column].push_back(i);
    Layout layout;
    for (auto& [part, columns] : parts) {
      layout.height = Stack(columns, layout.height + (layout.height > 0 ? kPartGap : 0));
      layout.width =
          std::max(layout.width, columns.rbegin()->first * kColumnPitch + Layout::kNodeWidth);
    }
    for (int i = 0; i < std::ssize(spots_); ++i) {
      const Spot& spot = spots_[i];
      if (spot.lane) {
        layout.pieces.push_back({Left(i), Right(i)});
      } else {
        layout.nodes.push_back({Left(i).x, spot.y - Layout::kNodeHeight / 2});
      }
      for (const int next : spot.after) {
        layout.pieces.push_back({Right(i), Left(next), !spots_[next].lane});
      }
    }
    for (const auto& [from, to] : backward_) layout.pieces.push_back({Left(from), Right(to), true});
    return layout;
  }

 private:
  Layout::Point Left(int spot) const {
    return {spots_[spot].column * kColumnPitch, spots_[spot].y};
  }
  Layout::Point Right(int spot) const {
    return {Left(spot).x + Layout::kNodeWidth, spots_[spot].y};
  }

  void FindParts() {
    std::vector<bool> seen(count_);
    for (int first = 0; first < count_; ++first) {
      for (std::vector<int> open = {first}; !open.empty();) {
        const int node = open.back();
        open.pop_back();
        if (seen[node]) continue;
        seen[node] = true;
        spots_[node].part = first;
        open.insert(open.end(), spots_[node].before.begin(), spots_[node].before.end());
        open.insert(open.end(), spots_[node].after.begin(), spots_[node].after.end());
      }
    }
  }

  // Takes nodes whose predecessors are all placed; in a cycle, the first that is left.
  void FindColumns() {
    std::vector<size_t> waits(count_);
    std::vector<int> ready;
    for (int node = 0; node < count_; ++node) {
      waits[node] = spots_[node].before.size();
      if (waits[node] == 0) ready.push_back(node);
    }
    std::vector<bool> placed(count_);
    for (int unplaced = 0, left = count_; left > 0; --left) {
      while (placed[unplaced]) ++unplaced;
      const int node = ready.empty() ? unplaced : ready.back();
      if (!ready.empty()) ready.pop_back();
      placed[node] = true;
      for (const int next : std::exchange(spots_[node].after, {})) {
        if (placed[next]) {
          backward_.emplace_back(node, next);
          std::erase(spots_[next].before, node);
          continue;
        }
        spots_[node].after.push_back(next);
        spots_[next].column = std::max(spots_[next].column, spots_[node].column + 1);
        if (--waits[next] == 0) ready.push_back(next);
      }
    }
    // A node that nothing leads to stands just before the first that it leads to.
    for (Spot& spot : spots_) {
      if (!spot.before.empty() || spot.after.empty()) continue;
      const auto column = [this](int node) { return spots_[node].column; };
      spot.column = column(std::ranges::min(spot.after, {}, column)) - 1;
    }
  }

  void AddLanes() {
    for (Spot& spot : spots_) spot.before.clear();
    for (int node = 0; node < count_; ++node) {
      std::vector<int> targets = std::exchange(spots_[node].after, {});
      std::ranges::sort(targets, {}, [this](int target) { return spots_[target].column; });
      int end = node;
      const auto link = [&](int to) {
        spots_[end].after.push_back(to);
        spots_[to].before.push_back(end);
        return to;
      };
      for (const int target : targets) {
        while (spots_[end].column + 1 < spots_[target].column) {
          spots_.push_back({spots_[end].column + 1, spots_[node].part, true});
          end = link(static_cast<int>(spots_.size()) - 1);
        }
        link(target);
      }
    }
  }

  // Draws each spot of a column towards its neighbours on one side, without overlaps.
  void Settle(std::vector<int>& column, std::vector<int> Spot::*side) {
    for (const int index : column) {
      const std::vector<int>& neighbours = spots_[index].*side;
      if (neighbours.empty()) continue;
      const auto add = [this](std::int64_t sum, int other) { return sum + spots_[other].y; };
      spots_[index].y = static_cast<int>(
          std::accumulate(neighbours.begin(), neighbours.end(), std::int64_t{0}, add) /
          std::ssize(neighbours));
    }
    std::ranges::stable_sort(column, {}, [this](int index) { return spots_[index].y; });
    // Spots that crowd each other form a block, which lies where its members would be on average.
    struct Block {
      std::int64_t count;
      std::int64_t height;
      std::int64_t sum;  // of where each member would have the block's top
      std::int64_t top() const { return sum / count; }
    };
    std::vector<Block> blocks;
    for (const int index : column) {
      Block block{1, spots_[index].room(), spots_[index].y - spots_[index].room() / 2};
      for (; !blocks.empty() && blocks.back().top() + blocks.back().height > block.top();
           blocks.pop_back()) {
        const Block& above = blocks.back();
        block = {above.count + block.count, above.height + block.height,
                 above.sum + block.sum - block.count * above.height};
      }
      blocks.push_back(block);
    }
    auto member = column.begin();
    for (const Block& block : blocks) {
      int top = static_cast<int>(block.top());
      for (std::int64_t i = 0; i < block.count; ++i) {
        Spot& spot = spots_[*member++];
        spot.y = top + spot.room() / 2;
        top += spot.room();
      }
    }
  }

  // Places one part below `top`, and returns its bottom.
  int Stack(std::map<int, std::vector<int>>& columns, int top) {
    constexpr int kSweeps = 4;
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (auto& [number, column] : columns) Settle(column, &Spot::before);
      for (auto& [number, column] : std::views::reverse(columns)) Settle(column, &Spot::after);
    }
    for (auto& [number, column] : columns) Settle(column, &Spot::before);
    int highest = INT32_MAX;
    int lowest = INT32_MIN;
    for (const auto& [number, column] : columns) {
      highest = std::min(highest, spots_[column.front()].y - Layout::kNodeHeight / 2);
      lowest = std::max(lowest, spots_[column.back()].y + Layout::kNodeHeight / 2);
    }
    for (const auto& [number, column] : columns) {
      for (const int index : column) spots_[index].y += top - highest;
    }
    return top + lowest - highest;
  }

  const int count_;
  std::vector<Spot> spots_;  // the nodes, then the lanes
  std::vector<std::pair<int, int>> backward_;
};

}  // namespace

Layout LayOut(int count, const std::vector<std::pair<int, int>>& arrows) {
  return Arranger(count, arrows).Arrange();
}

}  // namespace windlass::audit::html
