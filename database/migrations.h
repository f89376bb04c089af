// The tables in which windlass keeps its receipts, as the list of changes that makes them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace windlass::database {

struct OwnColumn {
  enum class Type : std::uint8_t {
    kInteger,
    kFlag,
    kTime,  // may be NULL
    kName,  // short text, fit for a key
    kText,
  };
  std::string_view name;
  Type type;
};

// One change to a `windlass_*` table. It is made only where the catalog lacks it, so it is safe to
// repeat. Nothing is ever dropped or renamed, so that an older windlass can finish its run.
struct Migration {
  int version = 0;
  std::string_view table;
  // With constraints, this makes the table. Without, it adds these columns, which are NULL in old
  // rows; a table that does not exist is left for its maker, which must then know the columns.
  std::vector<OwnColumn> columns;
  std::string_view constraints;
};

// Oldest first.
std::span<const Migration> Migrations();

// The version of the last migration, which `windlass_warehouse` holds once all are made.
int NewestVersion();

}  // namespace windlass::database
