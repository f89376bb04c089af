// Makes a mirror's tables, and changes them when the source's change.
#pragma once

#include <optional>
#include <string>

#include "loaders/mirror/selection.h"

namespace windlass::loaders::mirror {

// The warehouse's table of that name, whoever made it.
absl::StatusOr<std::optional<database::Table>> FindMirrored(const Ends& ends, const Chosen& table);

// A text that changes with anything that decides how the source's rows are kept in `made`: the
// columns and types at both ends, the key, and the time zones.
std::string ShapeOf(const Ends& ends, const Chosen& table, const database::Table& made);

// How many of the shape's columns the table has, with the types that they had then.
struct Likeness {
  size_t found = 0;
  size_t columns = 0;
};
Likeness LikenessOf(const std::string& shape, const database::Table& table);

// Makes the table, which may lack its key until MirrorWarehouse::FinishTable.
absl::StatusOr<database::Table> MakeMirrored(const Ends& ends, const Chosen& table);

// Adds columns to `made`, and changes its types and key. `shape` is what it last had. A column that
// is no longer mirrored stays. The table must be compared afterwards.
absl::StatusOr<database::Table> FollowSchema(const Ends& ends, const Chosen& table,
                                             database::Table made, const std::string& shape);

}  // namespace windlass::loaders::mirror
