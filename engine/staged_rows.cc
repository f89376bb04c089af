#include "engine/staged_rows.h"

#include <cstring>

#include "base/sha256.h"
#include "database/tables.h"

namespace windlass::engine {

absl::StatusOr<std::string> DigestOfRows(database::Connection& warehouse,
                                         const std::vector<std::string>& tables) {
  std::uint64_t sum = 0;  // of the rows' hashes, so that their order does not count
  std::int64_t rows = 0;
  Sha256 hasher;
  for (const std::string& name : tables) {
    WL_ASSIGN(const std::optional<database::Table> table, warehouse.tables().Describe(name));
    if (!table) continue;
    WL_ASSIGN(const auto reader, warehouse.tables().Read("SELECT * FROM " + table->sql, {}));
    std::vector<database::Value> row(reader->columns().size());
    while (true) {
      WL_ASSIGN(const bool more, reader->Next(row));
      if (!more) break;
      for (const database::Value& value : row) {
        hasher.Add(fmt::format("{} {} {} {} ", static_cast<int>(value.tag), value.integer,
                               value.real, value.text.size()));
        hasher.Add(value.text);
      }
      std::uint64_t hash = 0;
      std::memcpy(&hash, hasher.Finish().data(), sizeof hash);
      sum += hash;
      ++rows;
    }
  }
  return rows == 0 ? "" : fmt::format("{} rows {:016x}", rows, sum);
}

}  // namespace windlass::engine
