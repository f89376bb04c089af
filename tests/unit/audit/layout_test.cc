#include "audit/html/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace windlass::audit::html {
namespace {

TEST(LayOut, KeepsNodesApartAndDrawsEveryArrowOfAnyGraph) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const int count = 2 + static_cast<int>(random() % 20);
    std::set<std::pair<int, int>> arrows;
    for (auto left = random() % 40; left > 0; --left) {
      const auto from = static_cast<int>(random() % count);
      const auto to = static_cast<int>(random() % count);
      if (from != to) arrows.emplace(from, to);
    }
    const Layout layout = LayOut(count, {arrows.begin(), arrows.end()});
    ASSERT_EQ(std::ssize(layout.nodes), count);
    EXPECT_EQ(std::ranges::count(layout.pieces, true, &Layout::Piece::last), std::ssize(arrows));
    for (const Layout::Point& node : layout.nodes) {
      EXPECT_TRUE(node.x >= 0 && node.x + Layout::kNodeWidth <= layout.width && node.y >= 0 &&
                  node.y + Layout::kNodeHeight <= layout.height);
      const auto overlaps = [&node](const Layout::Point& other) {
        return other.x == node.x && std::abs(other.y - node.y) < Layout::kNodeHeight;
      };
      EXPECT_EQ(std::ranges::count_if(layout.nodes, overlaps), 1);
    }
  }
}

}  // namespace
}  // namespace windlass::audit::html
