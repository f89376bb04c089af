#include "loaders/rows/sink.h"

#include "loaders/rows/remedy.h"
#include "sources/misfit.h"

namespace windlass::loaders {

database::Store StoreOf(const plan::Database& database, const database::Connection& connection) {
  return database::Store::Of(&connection.dialect(), database.timezone, database.time_format);
}

absl::StatusOr<Sink> Sink::Open(Attempt& attempt, const Target& target,
                                std::span<const database::Column> offered,
                                const database::Store& source) {
  Sink sink(attempt, target);
  sink.offered_.assign(offered.begin(), offered.end());
  sink.source_ = source;
  sink.warehouse_ = StoreOf(attempt.plan.warehouse, attempt.warehouse);
  std::vector<database::Column> columns = target.columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    const database::Fitter& fitter =
        sink.fitters_.emplace_back(offered[target.offered[i]], source, columns[i], sink.warehouse_);
    if (!fitter.same_type()) continue;
    // The writer need not read such values back.
    columns[i].form = database::Form::kPlain;
    columns[i].parts.clear();
  }
  sink.fitted_.resize(target.columns.size());
  WL_ASSIGN(sink.writer_,
            attempt.warehouse.tables().Write(target.table, std::move(columns), target.key));
  return sink;
}

absl::Status Sink::Add(std::span<const database::Value> row) {
  if (++read_ % 1024 == 0) {
    WL_TRY(attempt_->watch.Check());
    attempt_->Progress(read_);
  }
  for (size_t i = 0; i < fitted_.size(); ++i) {
    fitted_[i] = row[target_->offered[i]];
    if (fitters_[i].Fit(fitted_[i])) continue;
    fault_ = {.row = read_, .misfit = true};
    const Intake intake{attempt_->warehouse.tables(), *target_, offered_, source_, warehouse_};
    return With(Failed(sources::DescribeMisfit(target_->columns[i], fitted_[i], fitters_[i].why())),
                Detail::kNext, RemedyFor(intake, i, fitted_[i]));
  }
  for (const size_t place : target_->key) {
    if (!fitted_[place].null()) continue;
    fault_ = {read_};
    return Failed(fmt::format("column `{}` is NULL, and is in the step's `key`",
                              target_->columns[place].name));
  }
  return writer_->Add(fitted_);
}

absl::Status Sink::AddAll(database::RowReader& reader) {
  if (target_->columns.size() == reader.columns().size()) {
    WL_ASSIGN(const std::optional<std::int64_t> drained,
              writer_->Drain(reader, [this](std::int64_t rows) { attempt_->Progress(rows); }));
    if (drained) {
      read_ = *drained;
      return absl::OkStatus();
    }
  }
  std::vector<database::Value> row(reader.columns().size());
  while (true) {
    WL_ASSIGN(const bool found, reader.Next(row));
    if (!found) return absl::OkStatus();
    WL_TRY(Add(row));
  }
}

absl::StatusOr<std::int64_t> Sink::Finish() { return writer_->Finish(); }

absl::StatusOr<RowCounts> WriteRows(Attempt& attempt, const Target& target,
                                    database::RowReader& reader, const database::Store& source,
                                    const Blame& blame) {
  WL_ASSIGN(Sink sink, Sink::Open(attempt, target, reader.columns(), source));
  const absl::Status added = sink.AddAll(reader);
  const absl::StatusOr<std::int64_t> written = added.ok() ? sink.Finish() : added;
  if (!written.ok()) return blame ? blame(written.status(), sink.fault()) : written.status();
  RowCounts counts{.read = sink.rows_read(), .written = *written};
  counts.inserted = target.key.empty() || *written == 0 ? *written : sink.inserted();
  if (!target.key.empty() && counts.inserted) counts.updated = *written - *counts.inserted;
  return counts;
}

}  // namespace windlass::loaders
