// The source of every history: the table `orders`, a log of changes.
//
// Row N has the `amount` 2^N. So a set of rows is a mask of bits, and a sum of amounts says which
// rows went into it. Beside the count, the sum also shows a row that went in twice.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "tests/simulation/dice.h"

namespace windlass::real_sql {

using simulation::Dice;

// A set of orders.
using Mask = std::uint64_t;
inline Mask Bit(std::int64_t seq) { return Mask{1} << seq; }

// Such as "3, 4, 9".
std::string Show(Mask orders);

inline constexpr Time kStart = 19723 * kDay;  // 2024-01-01
inline constexpr Time kEnd = kStart + 14 * kDay;

// As SQLite keeps it, and as the command line takes it: "2024-01-01 10:00:00".
std::string Spell(Time time);

struct Order {
  int seq = 0;  // its place in the order of time
  int id = 0;   // a later row with the same id is a newer version
  Time time = 0;
};

class Orders {
 public:
  explicit Orders(Dice& dice);

  const std::vector<Order>& all() const { return all_; }
  Mask Within(Window window) const;
  // Those whose id is even (0) or odd (1); all of them for -1.
  Mask OfParity(int parity) const;
  Mask VersionsOf(int id) const;

  // "(seq, id, ts, grp, amount), …" for an INSERT, and the same as a CSV file.
  std::string Values(Mask orders) const;
  std::string Csv(Mask orders) const;

  // Those that the source has by now. The rest arrive late.
  Mask arrived = 0;

 private:
  template <typename Test>
  Mask Where(const Test& test) const;

  std::vector<Order> all_;
};

}  // namespace windlass::real_sql
