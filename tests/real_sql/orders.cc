#include "tests/real_sql/orders.h"

#include <fmt/format.h>

#include <algorithm>

namespace windlass::real_sql {

std::string Show(Mask orders) {
  std::vector<int> numbers;
  for (int seq = 0; seq < 64; ++seq) {
    if ((orders & Bit(seq)) != 0) numbers.push_back(seq);
  }
  return fmt::format("{}", fmt::join(numbers, ", "));
}

std::string Spell(Time time) { return FormatTime(time).substr(0, 19).replace(10, 1, " "); }

Orders::Orders(Dice& dice) {
  // Few enough that a sum of all amounts, many times over, still fits in 63 bits.
  constexpr int kCount = 48;
  // Many rows fall exactly on a window's bound.
  std::vector<Time> times(kCount);
  for (Time& time : times) time = kStart + dice.Below((kEnd - kStart) / (3 * kHour)) * (3 * kHour);
  std::ranges::sort(times);
  for (int seq = 0; seq < kCount; ++seq) {
    const int earlier = seq - 1 - dice.Below(8);
    const bool update = dice.OneIn(3) && earlier >= 0;
    all_.push_back({.seq = seq, .id = update ? all_[earlier].id : seq, .time = times[seq]});
    if (!dice.OneIn(6)) arrived |= Bit(seq);
  }
}

template <typename Test>
Mask Orders::Where(const Test& test) const {
  Mask found = 0;
  for (const Order& order : all_) {
    if (test(order)) found |= Bit(order.seq);
  }
  return found;
}

Mask Orders::Within(Window window) const {
  return Where([&](const Order& row) { return row.time >= window.begin && row.time < window.end; });
}

Mask Orders::OfParity(int parity) const {
  return Where([&](const Order& row) { return parity < 0 || row.id % 2 == parity; });
}

Mask Orders::VersionsOf(int id) const {
  return Where([&](const Order& row) { return row.id == id; });
}

std::string Orders::Values(Mask orders) const {
  std::vector<std::string> rows;
  for (const Order& row : all_) {
    if ((orders & Bit(row.seq)) == 0) continue;
    rows.push_back(fmt::format("({}, {}, '{}', {}, {})", row.seq, row.id, Spell(row.time),
                               row.id % 3, Bit(row.seq)));
  }
  return fmt::format("{}", fmt::join(rows, ", "));
}

std::string Orders::Csv(Mask orders) const {
  std::string text = "seq,id,ts,grp,amount\n";
  for (const Order& row : all_) {
    if ((orders & Bit(row.seq)) == 0) continue;
    text +=
        fmt::format("{},{},{},{},{}\n", row.seq, row.id, Spell(row.time), row.id % 3, Bit(row.seq));
  }
  return text;
}

}  // namespace windlass::real_sql
