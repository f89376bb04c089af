// The arithmetic of report preparation. Its SQL is tested through the binary.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "cubes/design.h"
#include "cubes/keys.h"

namespace windlass::cubes {
namespace {

TEST(PartitionFor, HoldsItsKeyInsideTheGap) {
  struct Case {
    std::int64_t key;
    KeySpan gap;
    std::int64_t from;
    std::int64_t to;
  };
  for (const Case& c : std::vector<Case>{{25, {}, 20, 30},
                                         {-1, {}, -10, 0},
                                         {25, {3, {}}, 23, 33},
                                         {-9, {{}, 3}, -17, -7},
                                         {25, {3, 27}, 23, 27},
                                         {INT64_MAX - 1, {}, INT64_MAX - 7, INT64_MAX},
                                         {INT64_MIN, {}, INT64_MIN, INT64_MIN + 8}}) {
    const KeySpan keys = PartitionFor(c.key, c.gap, 10);
    EXPECT_EQ(keys.from, c.from) << c.key;
    EXPECT_EQ(keys.to, c.to) << c.key;
  }
}

TEST(KeyLiteral, SortsBeforeEverySpellingOfItsTime) {
  const Time day = *ParseTime("2020-02-03");
  EXPECT_EQ(KeyLiteral(KeyForm::kSqlText, day), "'2020-02-03'");
  EXPECT_EQ(KeyLiteral(KeyForm::kIsoText, day + kHour), "'2020-02-03T01:00'");
  EXPECT_EQ(KeyLiteral(KeyForm::kSqlText, day + 1500 * kMillisecond), "'2020-02-03 00:00:01.5'");
  EXPECT_EQ(KeyLiteral(KeyForm::kUnix, 1500 * kMillisecond), "2");
  EXPECT_EQ(KeyLiteral(KeyForm::kUnix, -1500 * kMillisecond), "-1");
}

TEST(ParseKey, RefusesWhatNoRangeCanHold) {
  EXPECT_EQ(ParseKey(KeyForm::kInteger, "-2.5"), -3);
  EXPECT_EQ(ParseKey(KeyForm::kUnixMs, "7"), 7000);
  for (const char* text : {"'5'", "NaN", "Infinity", "1e30", "9223372036854775807"}) {
    EXPECT_EQ(ParseKey(KeyForm::kInteger, text), std::nullopt) << text;
  }
}

Sample RandomSample(size_t rows, const std::vector<std::uint32_t>& sizes) {
  std::mt19937 random(1);
  Sample sample{.columns = std::vector<std::vector<std::uint32_t>>(sizes.size())};
  for (size_t row = 0; row < rows; ++row) {
    sample.partitions.push_back(random() % 2);
    for (size_t c = 0; c < sizes.size(); ++c) sample.columns[c].push_back(random() % sizes[c]);
  }
  return sample;
}

TEST(EstimateGroups, IsExactOnAllRows) {
  const Sample sample = RandomSample(300, {2, 7, 1, 40});
  const std::vector<double> groups = EstimateGroups(sample, 300);
  for (std::uint32_t set = 0; set < 16; ++set) {
    std::set<std::vector<std::uint32_t>> distinct;
    for (size_t row = 0; row < 300; ++row) {
      std::vector<std::uint32_t> group = {sample.partitions[row]};
      for (size_t c = 0; c < 4; ++c) group.push_back((set >> c & 1) * sample.columns[c][row]);
      distinct.insert(group);
    }
    EXPECT_EQ(groups[set], static_cast<double>(distinct.size())) << set;
  }
}

TEST(EstimateGroups, ScalesUpWhatItSawOnce) {
  const std::vector<double> groups = EstimateGroups(RandomSample(2000, {5, 100, 100}), 1000000);
  EXPECT_EQ(groups[0b001], 10);
  EXPECT_NEAR(groups[0b110], 20000, 4000);
}

TEST(DesignRollUps, PicksByBenefitPerRowAndGoesByTheCount) {
  const std::vector<std::int64_t> exact = {1, 10, 500, 1000};
  const auto design = [&exact](double target) {
    // The estimates take the larger column for the smaller.
    return *DesignRollUps({1, 20, 2, 1000}, 1000, target,
                          [&exact](std::uint32_t set) { return exact[set]; });
  };
  EXPECT_EQ(design(20).roll_ups.size(), 1);
  const Design two = design(40);
  ASSERT_EQ(two.roll_ups.size(), 2);
  EXPECT_EQ(two.roll_ups[1].columns, 0b01);
  EXPECT_DOUBLE_EQ(two.gain, (999 + 990) / 40.0);
  EXPECT_DOUBLE_EQ(design(99).gain, (999 + 990 + 500) / 40.0);
}

}  // namespace
}  // namespace windlass::cubes
