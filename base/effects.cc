#include "base/effects.h"

#include <algorithm>
#include <array>
#include <utility>

namespace windlass {

Uses Effects::Of(std::string_view table) const {
  const auto found = tables.find(table);
  return found == tables.end() ? 0 : found->second;
}

std::vector<std::string> Effects::With(Uses uses) const {
  std::vector<std::string> names;
  for (const auto& [name, own] : tables) {
    if ((own & uses) != 0) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Effects::Accumulated() const {
  std::vector<std::string> names;
  for (const auto& [name, own] : tables) {
    if ((own & use::kAdds) != 0 && (own & (use::kEmpty | use::kView)) == 0) names.push_back(name);
  }
  return names;
}

bool Effects::Rewrites() const {
  return writes_unknown || std::ranges::any_of(tables, [](const auto& table) {
           return (table.second & use::kRewrites) != 0;
         });
}

void Effects::Add(const Effects& other) {
  for (const auto& [name, uses] : other.tables) tables[name] |= uses;
  binds_window = binds_window || other.binds_window;
  reads_unknown = reads_unknown || other.reads_unknown;
  writes_unknown = writes_unknown || other.writes_unknown;
}

std::string DescribeUses(Uses uses) {
  constexpr auto kWords = std::to_array<std::pair<Uses, std::string_view>>({
      {use::kRead, "reads"},
      {use::kCheck, "checks"},
      {use::kDrop, "drops"},
      {use::kCreate, "makes"},
      {use::kAlter, "alters"},
      {use::kEmpty, "empties"},
      {use::kDelete, "deletes"},
      {use::kInsert, "inserts"},
      {use::kUpsert, "upserts"},
      {use::kUpdate, "updates"},
  });
  std::string text;
  Uses named = 0;
  const auto add = [&text](std::string_view word) {
    text.append(text.empty() ? "" : ", ").append(word);
  };
  for (const auto& [bit, word] : kWords) {
    if ((uses & bit) == 0) continue;
    add(word);
    named |= bit;
  }
  if ((uses & use::kWrites) != 0 && (named & use::kWrites) == 0) add("writes");
  return text;
}

}  // namespace windlass
