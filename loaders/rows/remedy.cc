#include "loaders/rows/remedy.h"

#include "base/secrets.h"
#include "database/widening.h"
#include "sql/dialect.h"

namespace windlass::loaders {
namespace {

database::Passage PassageAt(const Intake& intake, size_t place) {
  return {.from = intake.offered[intake.target.offered[place]],
          .source = intake.source,
          .table = intake.target.table,
          .to = intake.target.columns[place],
          .target = intake.warehouse};
}

}  // namespace

std::string RemedyFor(const Intake& intake, size_t place, const database::Value& misfit) {
  const database::Passage passage = PassageAt(intake, place);
  if (const std::string sql = database::WithoutZeroDates(passage, misfit); !sql.empty()) {
    return Redact(fmt::format("if it stands for no date, write `{}` in the query", sql));
  }
  const database::Table& table = intake.target.table;
  const auto position = static_cast<size_t>(table.Find(passage.to.name) - table.columns.data());
  if (position >= intake.target.lasting_columns) return "";
  const std::string sql = database::Widening(intake.tables, passage, misfit);
  return sql.empty() ? "" : Redact(fmt::format("to make room for it, run `{};`", sql));
}

std::string AdviceOn(const absl::Status& error, std::string_view otherwise) {
  const std::string remedy = DetailOf(error, Detail::kNext);
  return remedy.empty() ? std::string(otherwise) : fmt::format("{}\nelse {}", remedy, otherwise);
}

void WarnOfWiderColumns(const Intake& intake, std::vector<std::string>& warnings) {
  for (size_t place = 0; place < intake.target.columns.size(); ++place) {
    const database::Passage passage = PassageAt(intake, place);
    if (!database::IsWider(passage)) continue;
    const std::string sql = database::Widening(intake.tables, passage, {});
    warnings.push_back(Redact(fmt::format(
        "the column `{}` is {} in the query, but only {} in the table `{}`, so a value that does "
        "not fit will fail the step{}",
        passage.from.name, database::TypeWithLimits(passage.from), passage.to.type,
        passage.table.name, sql.empty() ? "" : fmt::format("; run `{};`", sql))));
  }
}

}  // namespace windlass::loaders
