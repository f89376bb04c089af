// Places the nodes of a directed graph in columns, so that its arrows run from left to right.
#pragma once

#include <utility>
#include <vector>

namespace windlass::audit::html {

// In pixels. No two nodes overlap, and no forward arrow passes behind a node.
struct Layout {
  static constexpr int kNodeWidth = 168;
  static constexpr int kNodeHeight = 24;

  struct Point {
    int x = 0;
    int y = 0;
  };
  // A piece of an arrow. One that spans several columns has several, and arrows from one node share
  // theirs. A piece that closes a cycle runs from right to left.
  struct Piece {
    Point from;
    Point to;
    bool last = false;  // it ends at a node
  };

  std::vector<Point> nodes;  // their top left corners
  std::vector<Piece> pieces;
  int width = 0;
  int height = 0;
};

// `arrows` are pairs of different nodes below `count`. Parts that no arrow joins lie one below the
// other, in the order of their first nodes.
Layout LayOut(int count, const std::vector<std::pair<int, int>>& arrows);

}  // namespace windlass::audit::html
