#include "sources/parquet/partition.h"

#include <algorithm>
#include <filesystem>

#include "database/value_text.h"

namespace windlass::sources::parquet {
namespace {

std::string WithoutPercents(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    std::string byte;
    const bool escaped =
        text[0] == '%' && text.size() >= 3 && database::AppendUnhexed(byte, text.substr(1, 2));
    plain += escaped ? byte[0] : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

}  // namespace

std::vector<FolderColumn> FolderColumns(std::string_view name, std::string_view pattern) {
  const std::filesystem::path written(pattern);
  std::vector<FolderColumn> columns;
  for (const std::filesystem::path& folder : std::filesystem::path(name).parent_path()) {
    const std::string_view text = folder.native();
    const size_t mark = text.find('=');
    if (mark == 0 || mark == std::string_view::npos) continue;
    if (std::ranges::count(written, folder) > 0) continue;
    FolderColumn& column = columns.emplace_back();
    column.name = WithoutPercents(text.substr(0, mark));
    const std::string_view value = text.substr(mark + 1);
    if (value != "__HIVE_DEFAULT_PARTITION__") column.value = WithoutPercents(value);
  }
  return columns;
}

}  // namespace windlass::sources::parquet
