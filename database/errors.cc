#include "database/errors.h"

#include <absl/strings/match.h>

#include <algorithm>

namespace windlass::database {

absl::Status AsNotFound(const absl::Status& error) {
  absl::Status missing = absl::NotFoundError(error.message());
  for (const Detail detail : {Detail::kCode, Detail::kOffset}) {
    missing = With(missing, detail, DetailOf(error, detail));
  }
  return missing;
}

absl::Status ColumnsChanged() {
  return With(Failed("the query's columns changed while it was read"), Detail::kNext,
              "run `windlass run` again, which reads the new columns");
}

absl::Status CheckSameColumns(std::span<const Column> announced, std::span<const Column> found) {
  // PostgreSQL calls a parameter `?column?`, and names the constant that replaces it by its type.
  const auto same = [](const Column& a, const Column& b) {
    return a.name == "?column?" || absl::EqualsIgnoreCase(a.name, b.name);
  };
  return std::ranges::equal(announced, found, same) ? absl::OkStatus() : ColumnsChanged();
}

}  // namespace windlass::database
