#include "loaders/rows/sink.h"

#include <memory>
#include <utility>
#include <vector>

#include "loaders/rows/newest.h"
#include "loaders/rows/relay.h"
#include "loaders/rows/remedy.h"
#include "sources/format.h"
#include "sources/misfit.h"

namespace windlass::loaders {
namespace {

absl::Status NoteProgress(Attempt& attempt, std::int64_t rows) {
  if (rows % 1024 != 0) return absl::OkStatus();
  attempt.Progress(rows);
  return attempt.watch.Check();
}

class Sink {
 public:
  // The target outlives the sink. Until Finish, the warehouse can do nothing else.
  static absl::StatusOr<Sink> Open(Attempt& attempt, const Target& target,
                                   std::span<const database::Column> offered,
                                   const database::Store& source);

  absl::Status AddAll(database::RowReader& reader, const Intaking& how);

  // Returns the number of rows written.
  absl::StatusOr<std::int64_t> Finish() { return writer_->Finish(); }

  std::int64_t rows_read() const { return read_; }
  // As RowWriter::inserted.
  std::optional<std::int64_t> inserted() const { return writer_->inserted(); }
  // After an error.
  RowFault fault() const;

 private:
  Sink(Attempt& attempt, const Target& target) : attempt_(&attempt), target_(&target) {}

  // These two use neither the attempt nor the writer. The row is then in `fitted_`.
  absl::Status Fit(std::span<const database::Value> row, bool rejecting);
  absl::StatusOr<bool> FitNext(database::RowReader& reader, std::span<database::Value> row,
                               const Intaking& how);
  absl::Status WithRemedy(absl::Status error) const;

  Attempt* attempt_;
  const Target* target_;
  std::vector<database::Column> offered_;
  database::Store source_;
  database::Store warehouse_;
  std::vector<database::Fitter> fitters_;
  std::vector<database::Value> fitted_;
  std::unique_ptr<database::RowWriter> writer_;
  std::int64_t read_ = 0;
  RowFault fault_;
  std::optional<size_t> misfit_;  // the place of the value that `fault_` is about
  std::optional<TextOrder> text_order_;
  std::vector<std::int64_t> rejected_;  // their numbers
};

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
  database::Tables& tables = attempt.warehouse.tables();
  if (!target.newest) {
    WL_ASSIGN(sink.writer_, tables.Write(target.table, std::move(columns), target.key));
    return sink;
  }
  WL_ASSIGN(sink.text_order_, TextOrder::Of(attempt, target));
  WL_ASSIGN(sink.writer_, tables.WriteNewest(target.table, columns, target.key, *target.newest));
  return sink;
}

absl::Status Sink::Fit(std::span<const database::Value> row, bool rejecting) {
  const auto bad = [this](const std::string& cause) {
    fault_.row = read_;
    return sources::BadRow(Failed(cause), cause);
  };
  for (size_t i = 0; i < fitted_.size(); ++i) {
    fitted_[i] = row[target_->offered[i]];
    if (fitters_[i].Fit(fitted_[i])) continue;
    fault_.misfit = true;
    misfit_ = i;
    return bad(sources::DescribeMisfit(target_->columns[i], fitted_[i], fitters_[i].why()));
  }
  for (const size_t place : target_->key) {
    if (!fitted_[place].null()) continue;
    return bad(fmt::format("column `{}` is NULL, and is in the step's `key`",
                           target_->columns[place].name));
  }
  for (size_t i = 0; rejecting && i < fitted_.size(); ++i) {
    const database::Column& column = target_->columns[i];
    if (!fitted_[i].null() || column.nullable || column.has_default) continue;
    return bad(fmt::format("column `{}` is NOT NULL, and has no value", column.name));
  }
  if (!text_order_) return absl::OkStatus();
  absl::Status ordered = text_order_->Check(fitted_[*target_->newest]);
  if (!ordered.ok()) fault_.row = read_;
  return ordered;
}

absl::StatusOr<bool> Sink::FitNext(database::RowReader& reader, std::span<database::Value> row,
                                   const Intaking& how) {
  const bool rejecting = static_cast<bool>(how.reject);
  while (true) {
    const absl::StatusOr<bool> found = reader.Next(row);
    if (found.ok() && !*found) return false;
    ++read_;
    absl::Status status = found.ok() ? Fit(row, rejecting) : found.status();
    if (status.ok() && !how.refused.contains(read_)) return true;
    const std::optional<std::string> cause =
        status.ok() ? how.refused.at(read_) : sources::CauseOfBadRow(status);
    if (!cause || !rejecting) return status;
    fault_ = {};
    misfit_.reset();
    rejected_.push_back(read_);
    WL_TRY(how.reject(found.ok() ? row : row.first(0), *cause));
  }
}

absl::Status Sink::WithRemedy(absl::Status error) const {
  if (error.ok() || !misfit_) return error;
  const Intake intake{attempt_->warehouse.tables(), *target_, offered_, source_, warehouse_};
  return With(std::move(error), Detail::kNext, RemedyFor(intake, *misfit_, fitted_[*misfit_]));
}

absl::Status Sink::AddAll(database::RowReader& reader, const Intaking& how) {
  if (target_->columns.size() == reader.columns().size() && !how.reject && !text_order_) {
    WL_ASSIGN(const std::optional<std::int64_t> drained,
              writer_->Drain(reader, [this](std::int64_t rows) { attempt_->Progress(rows); }));
    if (drained) {
      read_ = *drained;
      return absl::OkStatus();
    }
  }
  std::vector<database::Value> row(reader.columns().size());
  bool write_failed = false;
  // It reads no member, since the other thread keeps changing those beside them.
  const auto write = [&write_failed, attempt = attempt_, writer = writer_.get(),
                      count = std::int64_t{0}](std::span<const database::Value> fitted) mutable {
    absl::Status added = NoteProgress(*attempt, ++count);
    if (added.ok()) added = writer->Add(fitted);
    if (!added.ok()) write_failed = true;
    return added;
  };
  absl::Status status = Relay(
      fitted_, [&] { return FitNext(reader, row, how); }, write, how.apart);
  if (!write_failed) return WithRemedy(std::move(status));
  // The reader may have gone on to a fault of its own.
  fault_ = {};
  return status;
}

RowFault Sink::fault() const {
  if (fault_.row != 0) return fault_;
  std::int64_t row = writer_->refused_row();
  for (const std::int64_t rejected : rejected_) {
    if (row > 0 && rejected <= row) ++row;
  }
  return {row};
}

}  // namespace

database::Store StoreOf(const plan::Database& database, const database::Connection& connection) {
  return database::Store::Of(&connection.dialect(), database.timezone, database.time_format);
}

absl::StatusOr<RowCounts> WriteRows(Attempt& attempt, const Target& target,
                                    database::RowReader& reader, const database::Store& source,
                                    const Blame& blame, const Intaking& how) {
  WL_ASSIGN(Sink sink, Sink::Open(attempt, target, reader.columns(), source));
  const absl::Status added = sink.AddAll(reader, how);
  const absl::StatusOr<std::int64_t> written = added.ok() ? sink.Finish() : added;
  if (!written.ok()) return blame(written.status(), sink.fault());
  RowCounts counts{.read = sink.rows_read(), .written = *written};
  counts.inserted = target.key.empty() || *written == 0 ? *written : sink.inserted();
  if (!target.key.empty() && counts.inserted) counts.updated = *written - *counts.inserted;
  return counts;
}

}  // namespace windlass::loaders
