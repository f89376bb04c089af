#include "engine/staged_rows.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/sha256.h"
#include "database/tables.h"

namespace windlass::engine {
namespace {

// For each value, a short hash of it with its table and column.
using HashedRow = std::set<std::string>;

absl::Status EachHashedRow(database::Connection& warehouse, const std::vector<std::string>& tables,
                           std::string_view limit,
                           const std::function<void(const HashedRow&)>& visit) {
  constexpr size_t kDigits = 10;
  for (const std::string& name : tables) {
    WL_ASSIGN(const std::optional<database::Table> table, warehouse.tables().Describe(name));
    if (!table) continue;
    WL_ASSIGN(const auto reader,
              warehouse.tables().Read(fmt::format("SELECT * FROM {}{}", table->sql, limit), {}));
    std::vector<database::Value> row(reader->columns().size());
    while (true) {
      WL_ASSIGN(const bool more, reader->Next(row));
      if (!more) break;
      HashedRow hashed;
      for (size_t i = 0; i < row.size(); ++i) {
        const database::Value& value = row[i];
        hashed.insert(HexSha256(fmt::format("{} {} {} {} {} {}", name, reader->columns()[i].name,
                                            static_cast<int>(value.tag), value.integer, value.real,
                                            value.text))
                          .substr(0, kDigits));
      }
      visit(hashed);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> DigestOfRows(database::Connection& warehouse,
                                         const std::vector<std::string>& tables) {
  std::string digest;
  WL_TRY(EachHashedRow(warehouse, tables, " LIMIT 8", [&digest](const HashedRow& row) {
    digest += absl::StrJoin(row, ",") + ";";
  }));
  return digest;
}

absl::StatusOr<Remains> FindRemains(database::Connection& warehouse,
                                    const std::vector<std::string>& tables,
                                    const std::string& digest) {
  std::vector<HashedRow> old_rows;
  for (const absl::string_view row : absl::StrSplit(digest, ';', absl::SkipEmpty())) {
    old_rows.emplace_back() = absl::StrSplit(row, ',');
  }
  Remains remains = Remains::kNoRows;
  WL_TRY(EachHashedRow(warehouse, tables, "", [&](const HashedRow& row) {
    const auto is_it = [&row](const HashedRow& old) {
      const auto same = std::ranges::count_if(
          old, [&row](const std::string& value) { return row.contains(value); });
      return same > 0 && same + 1 >= std::ssize(old);
    };
    remains = std::max(
        remains, std::ranges::any_of(old_rows, is_it) ? Remains::kOldRows : Remains::kOtherRows);
  }));
  return remains;
}

}  // namespace windlass::engine
