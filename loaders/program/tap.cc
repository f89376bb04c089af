#include "loaders/program/tap.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "base/hint.h"
#include "database/mirror/warehouse.h"
#include "loaders/program/arguments.h"
#include "loaders/program/output.h"
#include "loaders/program/tap_records.h"
#include "loaders/rows/remedy.h"
#include "loaders/rows/sink.h"
#include "loaders/upkeep.h"
#include "sources/singer/messages.h"
#include "sql/effects/finder.h"

namespace windlass::loaders::programs {
namespace {

using sources::singer::Stream;

struct TapRun final : Preparation {
  explicit TapRun(const std::string& folder) : messages(folder) {}
  std::unique_ptr<sources::File> file;
  sources::singer::Messages messages;
};

const std::string& IntoOf(const Attempt& attempt) {
  return ProgramOf(attempt.step).output.into.table;
}

bool IsOwn(const Attempt& attempt, const StreamRecord& record) {
  return record.plan == attempt.plan.name && record.step == attempt.step.id;
}

// Loads one stream, in the step's transaction.
class StreamLoad {
 public:
  StreamLoad(Attempt& attempt, const Stream& stream, const sources::File& file,
             std::vector<StreamRecord>& records)
      : attempt_(attempt), stream_(stream), file_(file), records_(records) {}

  absl::Status Run(const database::MirrorWarehouse& home) {
    database::Tables& tables = attempt_.warehouse.tables();
    const sql::TableName place = home.Place(IntoOf(attempt_), stream_.name);
    if (sql::IsInternal(place.schema, place.name)) {
      return Refuse(place.name, "is a name that windlass or the database keeps for itself");
    }
    const plan::Destination into{
        .table = (place.schema.empty() ? "" : tables.Quote(place.schema) + ".") +
                 tables.Quote(place.name),
        .key = stream_.key,
        .write = stream_.key.empty() ? plan::Write::kAppend : plan::Write::kUpsert,
        .new_columns = plan::NewColumns::kAdd,
        .create = true};
    WL_ASSIGN(const std::optional<database::Table> table, FindTable(attempt_, into));
    std::vector<database::Column> columns = stream_.Columns(tables, table ? &*table : nullptr);
    if (columns.empty() && stream_.size() == 0) return absl::OkStatus();
    if (columns.empty()) return Refuse(into.table, "would have no columns");
    WL_ASSIGN(const Target target, MakeTarget(attempt_, into, table, columns,
                                              fmt::format("the stream `{}`", stream_.name)));
    WL_ASSIGN(StreamRecord* const record, Adopt(target.table));

    // A row without a version belongs to the one that is active, and so goes when a newer is.
    const bool newer = stream_.activated > record->version;
    if (newer && stream_.has_unversioned()) WL_TRY(DeleteOlder(target.table, true));
    WL_TRY(WithKeyAdvice(Write(target, std::move(columns)), target.table));
    if (!newer) WarnOfRepeats();
    if (!stream_.activated) return absl::OkStatus();
    WL_TRY(DeleteOlder(target.table, newer && !stream_.has_unversioned()));
    if (!newer) return absl::OkStatus();
    record->version = stream_.activated;
    return SaveStream(attempt_.warehouse, *record);
  }

 private:
  absl::Status Refuse(const std::string& table, std::string_view why,
                      std::string_view next =
                          "give the step another `into`, or leave the stream out of the tap's "
                          "catalog") const {
    return With(
        Failed(fmt::format("{}, the table for the stream `{}`, {}", table, stream_.name, why)),
        Detail::kNext, next);
  }

  void WarnOfRepeats() const {
    if (!stream_.key.empty() || stream_.size() == 0) return;
    if (stream_.state_follows && !stream_.bookmarked) return;
    attempt_.warnings.push_back(fmt::format(
        "the stream `{}` has no key, so a record that comes again is doubled, and {}; give it "
        "`key_properties` in the tap's catalog",
        stream_.name,
        stream_.state_follows ? "most taps repeat those at their bookmark"
                              : "no STATE follows its records"));
  }

  absl::Status WithKeyAdvice(absl::Status error, const database::Table& table) const {
    if (error.ok() || !DetailOf(error, Detail::kNext).empty() || table.primary_key.empty() ||
        std::ranges::is_permutation(table.primary_key, stream_.key)) {
      return error;
    }
    return With(
        std::move(error), Detail::kNext,
        fmt::format("the table's key is ({}), and the stream's now ({}); change the table's, "
                    "or drop the table and run `{}`",
                    absl::StrJoin(table.primary_key, ", "), absl::StrJoin(stream_.key, ", "),
                    Hint({"reset", attempt_.step.id, "--yes"})));
  }

  // `reset` and ACTIVATE_VERSION delete a table's rows, so they must all be this stream's.
  absl::StatusOr<StreamRecord*> Adopt(const database::Table& table) {
    const auto found = std::ranges::find(records_, table.sql, &StreamRecord::target);
    if (found != records_.end()) {
      if (IsOwn(attempt_, *found) && found->stream == stream_.name) return &*found;
      return Refuse(table.sql, fmt::format("is that of the stream `{}` of `{}` in the plan `{}`",
                                           found->stream, found->step, found->plan));
    }
    WL_ASSIGN(const bool holds_rows, HoldsRows(table.sql, attempt_.warehouse));
    if (holds_rows) {
      return Refuse(table.sql, "holds rows that this step has not loaded",
                    "empty the table, or give the step another `into`");
    }
    records_.push_back(
        {table.sql, attempt_.plan.name, attempt_.step.id, stream_.name, IntoOf(attempt_)});
    WL_TRY(SaveStream(attempt_.warehouse, records_.back()));
    return &records_.back();
  }

  absl::Status Write(const Target& target, std::vector<database::Column> columns) const {
    if (stream_.size() == 0) return absl::OkStatus();
    const auto blame = [this](const absl::Status& error, const RowFault& fault) -> absl::Status {
      if (!DetailOf(error, Detail::kPlace).empty()) return error;
      const std::string cause = fmt::format("stream `{}`: {}", stream_.name, MessageOf(error));
      if (fault.row == 0) return Reworded(error, cause);
      WL_ASSIGN(const std::int64_t line, stream_.LineOf(fault.row));
      if (!fault.misfit) {
        return Reworded(error, fmt::format("{}, line {}: {}", file_.name(), line, cause));
      }
      return file_.ErrorAt(
          line, cause,
          AdviceOn(error, "give the column a type that holds the value; then run `windlass run`"));
    };
    const auto rows = stream_.Read(std::move(columns), target.table, file_);
    const auto store = database::Store::Of(nullptr, attempt_.plan.warehouse.timezone, "sql");
    attempt_.progress_of = stream_.name;
    attempt_.progress_total = stream_.size();
    WL_ASSIGN(const RowCounts counts, WriteRows(attempt_, target, *rows, store, blame));
    return attempt_.Ran({.sql = fmt::format("-- a Singer stream into {}", target.table.sql),
                         .rows = counts.written,
                         .rows_read = counts.read,
                         .note = stream_.name,
                         .inserted = counts.inserted,
                         .updated = counts.updated});
  }

  absl::Status DeleteOlder(const database::Table& table, bool unversioned_too) const {
    const std::string column = attempt_.warehouse.tables().Quote(sources::singer::kVersionColumn);
    const std::string sql =
        fmt::format("DELETE FROM {} WHERE {} < {}{}", table.sql, column, *stream_.activated,
                    unversioned_too ? fmt::format(" OR {} IS NULL", column) : "");
    const absl::StatusOr<std::int64_t> rows = attempt_.warehouse.Execute(sql, {});
    if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
    return attempt_.Ran({.sql = sql, .rows = *rows, .note = "ACTIVATE_VERSION"});
  }

  Attempt& attempt_;
  const Stream& stream_;
  const sources::File& file_;
  std::vector<StreamRecord>& records_;
};

class TapLoader final : public Loader {
 public:
  explicit TapLoader(Sequence shown) : shown_(std::move(shown)) {}

  absl::Status Prepare(Attempt& attempt) const override {
    WL_ASSIGN(const auto home, HomeOf(attempt));
    WL_TRY(RefuseOtherSchema(attempt));
    WL_ASSIGN(const std::optional<std::string> state, ReadState(attempt));
    WL_ASSIGN(const Output output, Output::Of(attempt, shown_, state));
    auto run = std::make_unique<TapRun>(attempt.plan.state);
    WL_ASSIGN(run->file, output.Open(attempt.watch));
    WL_TRY(run->messages.Read(*run->file));
    if (run->messages.state()) RegisterSecretSettings(*run->messages.state());
    attempt.preparation = std::move(run);
    const std::string schema = home->Place(IntoOf(attempt), "any").schema;
    return schema.empty() ? absl::OkStatus() : home->MakeSchema(schema);
  }

  absl::Status Run(Attempt& attempt) const override {
    const auto& run = static_cast<const TapRun&>(*attempt.preparation);
    WL_TRY(attempt.Ran({.sql = shown_.sql, .place = PlaceOf(shown_), .note = "command"}));
    WL_ASSIGN(const auto home, HomeOf(attempt));
    WL_ASSIGN(std::vector<StreamRecord> records, ReadStreams(attempt.warehouse));
    for (const Stream& stream : run.messages.streams()) {
      WL_TRY(StreamLoad(attempt, stream, *run.file, records).Run(*home));
    }
    return run.messages.state() ? SaveState(attempt, *run.messages.state()) : absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    CheckProgram(attempt, shown_, warnings);
    return HomeOf(attempt).status();
  }

  std::vector<Sequence> Sequences() const override { return {shown_}; }

 private:
  // Its tables are placed as a mirror's are.
  static absl::StatusOr<std::unique_ptr<database::MirrorWarehouse>> HomeOf(Attempt& attempt) {
    auto home = database::MirrorWarehouseOf(attempt.warehouse);
    if (home != nullptr) return home;
    return BadInput("this warehouse cannot hold a Singer tap's tables");
  }

  // With its old state, the tap would fill the new tables with only what has changed since.
  static absl::Status RefuseOtherSchema(Attempt& attempt) {
    WL_ASSIGN(const std::vector<StreamRecord> records, ReadStreams(attempt.warehouse));
    for (const StreamRecord& record : records) {
      if (!IsOwn(attempt, record) || record.into == IntoOf(attempt) || attempt.position.empty()) {
        continue;
      }
      return With(Failed(fmt::format("the tap has loaded into `{}`, and would not send those rows "
                                     "again for `{}`",
                                     record.into, IntoOf(attempt))),
                  Detail::kNext,
                  fmt::format("change `into` back, or load afresh with `{}`",
                              Hint({"reset", attempt.step.id, "--yes"})));
    }
    return absl::OkStatus();
  }

  const Sequence shown_;
};

}  // namespace

std::unique_ptr<Loader> MakeTapLoader(Sequence shown) {
  return std::make_unique<TapLoader>(std::move(shown));
}

}  // namespace windlass::loaders::programs
