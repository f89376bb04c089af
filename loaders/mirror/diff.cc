#include <algorithm>

#include "loaders/mirror/compare.h"
#include "loaders/mirror/mirror.h"
#include "loaders/mirror/position.h"
#include "loaders/mirror/reading.h"

namespace windlass::loaders::mirror {
namespace {

absl::StatusOr<std::int64_t> CountOf(database::Connection& connection, const std::string& sql) {
  WL_ASSIGN(const database::Rows rows, connection.Query(sql, {}, 1));
  return database::ParseInteger(FormatScalar(rows.values.at(0).at(0))).value_or(0);
}

absl::StatusOr<Differences> DiffTable(const Ends& ends, const Job& job) {
  // The next run adds the columns that the table lacks. Until then, every row differs.
  Chosen common = *job.table;
  const auto is_lacking = [&job](const database::Column& column) {
    return !job.made || job.made->Find(column.name) == nullptr;
  };
  const bool lacks_key = std::ranges::any_of(
      std::span(common.columns).first(std::max<size_t>(common.key_width, 1)), is_lacking);
  const bool lacks_some = std::erase_if(common.columns, is_lacking) > 0;
  if (!lacks_key && (!lacks_some || common.key_width > 0)) {
    WL_ASSIGN(Differences found, CountDifferences(ends, common, Mirrored(ends, common, *job.made)));
    if (lacks_some) found.different = found.source_rows - found.missing;
    return found;
  }
  WL_ASSIGN(const std::int64_t theirs,
            CountOf(ends.source->connection(), SourceQuery(common, "count(*)", "")));
  Mirrored::Count ours;
  if (job.made) {
    WL_ASSIGN(ours, Mirrored(ends, common, *job.made).CountRows());
  }
  return Differences{theirs, ours.living, theirs, ours.living};
}

}  // namespace

absl::StatusOr<std::vector<TableDiff>> Diff(Attempt& attempt) {
  WL_ASSIGN(const std::unique_ptr<Ends> ends, Ends::Open(attempt));
  WL_ASSIGN(const database::Receipts found, attempt.warehouse.receipts().Read(false));
  WL_ASSIGN(const Catalog catalog, ReadCatalog(attempt.warehouse));
  const auto stream = ends->OpenLog(SlotName(found.warehouse, attempt.plan.name, attempt.step.id));
  Reading reading;
  WL_TRY(ReadSnapshot(*ends, catalog, stream.get(), reading));
  std::vector<TableDiff> tables;
  for (const Job& job : reading.jobs) {
    WL_ASSIGN(const Differences rows, DiffTable(*ends, job));
    tables.push_back({job.table->label, rows.source_rows, rows.mirror_rows, rows.missing,
                      rows.extra, rows.different});
  }
  return tables;
}

}  // namespace windlass::loaders::mirror
