#include "sources/change_log.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "sources/packed_row.h"

namespace windlass::sources {
namespace {

using database::Value;
using Kind = database::Change::Kind;

std::string Packed(std::int64_t number) {
  std::string row;
  PackValue(row, Value::Integer(number));
  return row;
}

// With so little memory, its runs are merged in three levels.
TEST(Sorter, SortsMoreThanItCanHold) {
  std::mt19937 random(1);
  TapeFile file(testing::TempDir());
  Sorter sorter(file, 1);
  std::vector<std::string> records(17000);
  for (std::string& record : records) {
    record = std::to_string(random() % 5000);
    ASSERT_TRUE(sorter.Add(record).ok());
  }
  ASSERT_TRUE(sorter.Sort().ok());
  std::vector<std::string> sorted;
  for (std::string_view record; *sorter.Next(record);) sorted.emplace_back(record);
  std::ranges::sort(records);
  EXPECT_EQ(sorted, records);
}

using Rows = std::map<std::string, std::string>;  // by key

// One change to a table of rows (key, value). An update may omit the value, and change the key.
void ChangeAtRandom(std::mt19937& random, Rows& rows, ChangeLog& log) {
  const auto pick = [&random](int count) { return static_cast<int>(random() % count); };
  const std::string key = Packed(pick(8));
  const std::string other = pick(2) == 0 ? key : Packed(pick(8));
  const std::string value = Packed(pick(1000));
  absl::Status added;
  if (pick(50) == 0) {
    rows.clear();
    added = log.Add(0, Kind::kTruncate, "", "");
  } else if (!rows.contains(key)) {
    added = log.Add(0, Kind::kInsert, "", rows[key] = key + value);
  } else if (other != key && rows.contains(other)) {
    rows.erase(key);
    added = log.Add(0, Kind::kDelete, key, "");
  } else {
    const std::string kept = rows.extract(key).mapped().substr(key.size());
    const bool omits = pick(2) == 0;
    std::string sent = rows[other] = other + (omits ? kept : value);
    if (omits) PackOmitted(sent = other);
    added = log.Add(0, Kind::kUpdate, key, sent);
  }
  ASSERT_TRUE(added.ok());
}

TEST(ChangeLog, BatchesOfAnySizeGiveTheSourcesRows) {
  std::mt19937 random(2);
  Rows source;
  Rows mirror;
  const auto apply = [&mirror](const MergedRows& batch) {
    const Rows before = mirror;
    for (const auto& [key, merged] : batch) {
      EXPECT_EQ(merged.existed, before.contains(key));
      mirror.erase(key);
      if (!merged.exists) continue;
      FillOmitted(mirror[key], merged.row,
                  merged.omitted_from.empty() ? merged.row : before.at(merged.omitted_from));
    }
    return absl::OkStatus();
  };
  const auto truncate = [&mirror] {
    mirror.clear();
    return absl::OkStatus();
  };
  for (int round = 0; round < 500; ++round) {
    ChangeLog log(testing::TempDir(), 1);
    for (int change = 0; change < 30; ++change) ChangeAtRandom(random, source, log);
    ASSERT_TRUE(log.Merge(0, 1, apply, truncate, random() % 2500).ok());
    ASSERT_EQ(mirror, source) << "in round " << round;
  }
}

}  // namespace
}  // namespace windlass::sources
