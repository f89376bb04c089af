#include "loaders/rows/spool.h"

#include "base/log.h"
#include "database/kind_survey.h"
#include "loaders/rows/sink.h"
#include "sources/packed_row.h"

namespace windlass::loaders {

absl::Status RowSpool::Add(std::span<const database::Value> row) {
  packed_.clear();
  for (const database::Value& value : row) sources::PackValue(packed_, value);
  return rows_.Add(packed_);
}

absl::StatusOr<bool> RowSpool::Next(std::span<database::Value> row) {
  std::string_view packed;
  WL_ASSIGN(const bool found, cursor_.Next(packed));
  if (found) sources::UnpackValues(packed, row);
  return found;
}

absl::StatusOr<std::unique_ptr<database::RowReader>> Spool(Attempt& attempt,
                                                           database::RowReader& reader,
                                                           const database::Store* surveyed) {
  std::vector<database::KindSurvey> surveys;
  if (surveyed != nullptr) {
    const database::Store warehouse = StoreOf(attempt.plan.warehouse, attempt.warehouse);
    surveys.reserve(reader.columns().size());
    for (const database::Column& column : reader.columns()) {
      surveys.emplace_back(column, *surveyed, warehouse);
    }
  }
  auto rows = std::make_unique<RowSpool>(attempt, reader.columns());
  std::vector<database::Value> row(reader.columns().size());
  for (std::int64_t count = 1;; ++count) {
    WL_ASSIGN(const bool found, reader.Next(row));
    if (!found) break;
    for (size_t i = 0; i < surveys.size(); ++i) {
      if (!row[i].null()) surveys[i].See(row[i]);
    }
    WL_TRY(rows->Add(row));
    if (count % 1024 != 0) continue;
    WL_TRY(attempt.watch.Check());
    attempt.Progress(count);
  }
  for (size_t i = 0; i < surveys.size(); ++i) {
    const database::Column& declared = reader.columns()[i];
    rows->SetKind(i, surveys[i].kind());
    if (declared.kind == database::Kind::kAny || declared.kind == surveys[i].kind()) continue;
    log::Warning(
        "{}: the query's column `{}` has values that are not of its type, {}, so a new column for "
        "it gets a type that holds them",
        attempt.step.id, declared.name, declared.type);
  }
  return rows;
}

}  // namespace windlass::loaders
