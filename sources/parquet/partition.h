// The columns that Hive, Spark and DuckDB keep in the names of folders, as in `year=2024/`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace windlass::sources::parquet {

struct FolderColumn {
  std::string name;
  std::optional<std::string> value;
};

// Those of the file `name`, outermost first. A folder that `pattern` spells out is none.
std::vector<FolderColumn> FolderColumns(std::string_view name, std::string_view pattern);

}  // namespace windlass::sources::parquet
