// The simulation's only source of chance. It draws the same on every machine and compiler.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace windlass::simulation {

// SplitMix64. Never draw twice in one list of arguments: their order is the compiler's choice.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) { state_ = Next(); }

  std::uint64_t Next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  // Both ends are included.
  std::int64_t Between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(Next() % static_cast<std::uint64_t>(high - low + 1));
  }
  int Below(std::size_t count) { return static_cast<int>(Next() % count); }
  bool OneIn(int count) { return Below(count) == 0; }

  template <typename Value>
  Value Among(std::initializer_list<Value> values) {
    return values.begin()[Below(values.size())];
  }
  template <typename List>
  auto& Pick(List& list) {
    return *std::next(list.begin(), Below(list.size()));
  }

 private:
  std::uint64_t state_;
};

}  // namespace windlass::simulation
