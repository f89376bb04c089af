#include "loaders/model/origin.h"

#include <absl/strings/str_split.h>

#include <array>
#include <vector>

#include "base/status.h"

namespace windlass::loaders::model {

std::string OriginOf(const plan::Model& model) {
  return fmt::format("{} {} {}", MaterializeName(model.materialize), model.signature,
                     model.lineage);
}

std::string MixedOriginOf(const plan::Model& model) {
  return fmt::format("{} mixed", MaterializeName(model.materialize));
}

std::string WidenedOriginOf(const plan::Model& model) {
  return fmt::format("{} widened", MaterializeName(model.materialize));
}

Change ChangeSince(std::string_view origin, const plan::Model& model) {
  if (origin.empty()) return Change::kNew;
  const std::vector<std::string> parts = absl::StrSplit(ToAbsl(origin), ' ');
  if (parts[0] != MaterializeName(model.materialize)) return Change::kKind;
  if (origin == WidenedOriginOf(model)) return Change::kColumns;
  if (parts.size() != 3) return Change::kMixed;
  if (parts[1] != model.signature) return Change::kSql;
  return parts[2] == model.lineage ? Change::kNone : Change::kUpstream;
}

bool WasHistory(std::string_view origin) {
  return origin.starts_with(MaterializeName(plan::Materialize::kHistory));
}

bool KeepsOutdatedRows(Change change, const plan::Model& model) {
  return model.materialize == plan::Materialize::kIncremental && !model.rebuild_on_change &&
         change >= Change::kSql;
}

std::string_view Describe(Change change) {
  constexpr auto kCauses = std::to_array<std::string_view>(
      {"nothing has changed", "it is new, or has been reset", "its `materialize` has changed",
       "its SQL has changed", "the SQL of a model upstream has changed",
       "its SQL, or that of a model upstream, has changed",
       "a table that it reads has gained columns"});
  return kCauses.at(static_cast<size_t>(change));
}

}  // namespace windlass::loaders::model
