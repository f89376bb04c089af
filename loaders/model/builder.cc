#include "loaders/model/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/hint.h"
#include "base/log.h"
#include "base/sha256.h"
#include "database/value_text.h"
#include "loaders/checks.h"
#include "loaders/model/merge.h"
#include "loaders/model/origin.h"
#include "loaders/model/partial_totals.h"
#include "loaders/model/record.h"
#include "loaders/model/structure.h"
#include "loaders/rules.h"
#include "plan/rules.h"
#include "sql/scanner.h"

namespace windlass::loaders::model {
namespace {

using plan::Materialize;

constexpr const char* kGainedColumns = "gained columns";

class Builder {
 public:
  Builder(Attempt& attempt, const plan::Model& model, std::span<const Sequence> checks,
          Standing standing)
      : attempt_(attempt),
        model_(model),
        checks_(checks),
        dialect_(attempt.warehouse.dialect()),
        relation_(std::move(standing.relation)),
        inputs_(std::move(standing.inputs)),
        stored_(std::move(standing.own)),
        record_(stored_.value_or(Record())),
        result_{.name = model.table, .sql = relation_.sql()},
        structure_(attempt, model, relation_, result_),
        change_(ChangeSince(attempt.position, model)) {}

  absl::Status Define() {
    const Window window = attempt_.window;
    const Bindings bindings = attempt_.bindings;
    WL_TRY(Begin());
    if (unchanged_) return absl::OkStatus();
    WL_TRY(Fit());
    attempt_.window = window;
    attempt_.bindings = bindings;
    return Save();
  }

  absl::Status Build() {
    WL_TRY(Begin());
    if (!unchanged_ || attempt_.step.rules) WL_TRY(ReadColumns());
    if (!unchanged_) WL_TRY(dialect_.abilities().ddl_commits ? CheckShape() : Fit());
    // A version cannot begin before the last one did, as it would after receipts were given up.
    const bool waits = Is(Materialize::kHistory) && !afresh_ &&
                       attempt_.window.end <= database::ParseInteger(record_.inputs);
    if (all_time_) WL_TRY(attempt_.Ran({.sql = "-- rebuild " + FormatWindow(*all_time_)}));
    if (afresh_) {
      WL_TRY(Refill());
    } else {
      WL_TRY(Is(Materialize::kHistory) ? AddVersions(waits) : Merge());
    }
    for (const Sequence& check : checks_) WL_TRY(RunCheck(attempt_, check, attempt_.bindings));

    if (KeepsOutdatedRows(change_, model_) && !afresh_) {
      if (change_ == Change::kColumns) {
        attempt_.position = WidenedOriginOf(model_);
      } else if (!attempt_.window.empty()) {
        attempt_.position = MixedOriginOf(model_);
      }
    } else if (!waits || change_ < Change::kSql) {
      attempt_.position = OriginOf(model_);
    }
    record_.lineage = model_.lineage;
    // What broke a rule is still there, and so is checked again.
    record_.rules = attempt_.warnings.empty() ? RulesHash() : "";
    return Save();
  }

 private:
  bool Is(Materialize kind) const { return model_.materialize == kind; }

  std::string RulesHash() const {
    return attempt_.step.rules ? HexSha256(plan::DescribeRules(*attempt_.step.rules)) : "";
  }

  absl::Status Guard() const {
    const std::string reset = Hint({"reset", attempt_.step.id});
    if (relation_.sort() != Sort::kMissing && !stored_) return NotOwn(model_);
    const bool has_history = record_.materialize == "history" && !record_.lineage.empty();
    if (has_history && !Is(Materialize::kHistory)) {
      return With(Failed(fmt::format("`{}` holds a history, which cannot be computed again, and "
                                     "`materialize` would replace it",
                                     model_.table)),
                  Detail::kNext, fmt::format("undo that, or give the history up with `{}`", reset));
    }
    if (WasHistory(attempt_.position) && (!stored_ || relation_.sort() != Sort::kTable)) {
      return With(
          Failed(fmt::format("the model's history is not in `{}`", model_.table)), Detail::kNext,
          fmt::format("bring the table or its `schema` back, or begin anew with `{}`", reset));
    }
    return absl::OkStatus();
  }

  // The same SQL gives more columns once a table behind its `*` has them. The record remembers
  // that, since where DDL commits they are added before the attempt's transaction.
  absl::Status NoticeNewColumns() {
    WL_TRY(ReadColumns());
    WL_ASSIGN(const std::string shape, structure_.Shape());
    if (shape != record_.shape) {
      WL_ASSIGN(const auto table, attempt_.warehouse.tables().Describe(relation_.sql()));
      const auto is_new = [&table](const database::Column& column) {
        return table && table->Find(column.name) == nullptr;
      };
      if (std::ranges::any_of(result_.columns, is_new)) record_.inputs = kGainedColumns;
    }
    if (record_.inputs == kGainedColumns) change_ = Change::kColumns;
    return absl::OkStatus();
  }

  absl::Status Begin() {
    WL_TRY(Guard());
    const Sort sort = Is(Materialize::kView) ? Sort::kView : Sort::kTable;
    const bool built = relation_.sort() == sort && !record_.lineage.empty() &&
                       record_.materialize == MaterializeName(model_.materialize);
    if (built && Is(Materialize::kIncremental) && change_ == Change::kNone) {
      WL_TRY(NoticeNewColumns());
    }
    unchanged_ = built && !inputs_.empty() && inputs_ == record_.inputs &&
                 attempt_.mode == plan::Mode::kIncremental;
    afresh_ = !built || !model_.keeps_rows() ||
              (Is(Materialize::kIncremental) && change_ != Change::kNone &&
               !KeepsOutdatedRows(change_, model_));
    if (!afresh_ || !Is(Materialize::kIncremental)) return absl::OkStatus();
    if (attempt_.restating) {
      return With(Failed(fmt::format("the model must first be built anew: {}", Describe(change_))),
                  Detail::kNext, "run `windlass run`");
    }
    const Time start = attempt_.step.start;
    if (attempt_.window.begin + attempt_.step.lookback <= start) return absl::OkStatus();
    if (!attempt_.staging_table.empty()) {
      return With(Failed(fmt::format("the model must be built anew, and the staging table `{}` "
                                     "holds only one window of its rows",
                                     attempt_.staging_table)),
                  Detail::kNext,
                  fmt::format("`{}` stages and loads each window again",
                              Hint({"reset", attempt_.step.id, "--yes"})));
    }
    // One attempt computes all its time, so that readers never find a part of it missing.
    all_time_ = {start, attempt_.window.end};
    Bind({start, attempt_.end_of_window(start, all_time_->end)});
    return absl::OkStatus();
  }

  void Bind(Window window) {
    attempt_.window = {window.begin - attempt_.step.lookback, window.end};
    attempt_.bindings["window_begin"] = Instant{attempt_.window.begin};
    attempt_.bindings["window_end"] = Instant{window.end};
    attempt_.bindings["first_window"] = window.begin == attempt_.step.start;
  }

  // The query may count on `max_window`, as one does that sums each day. So a rebuild keeps to it.
  bool HasMoreWindows() const { return all_time_ && attempt_.window.end < all_time_->end; }

  std::string QueryRows() const { return fmt::format("({}\n)", model_.query.text); }

  // Adds the later windows of a rebuild to `table`, and binds all their time.
  absl::Status MergeMoreWindows(const database::Table& table) {
    if (!all_time_) return absl::OkStatus();
    const Window all = *all_time_;
    for (Time begin = attempt_.window.end; begin < all.end; begin = attempt_.window.end) {
      Bind({begin, attempt_.end_of_window(begin, all.end)});
      // With no temporary table: PostgreSQL would hold the lock of each until the commit.
      WL_TRY(CheckNewRows(attempt_, model_, table, QueryRows()));
      WL_TRY(RefusePartialTotals(attempt_, model_, table, QueryRows()));
      WL_TRY(MergeIncrement(attempt_, model_, table, QueryRows()).status());
    }
    Bind(all);
    return absl::OkStatus();
  }

  absl::Status CheckShape() const {
    WL_ASSIGN(const std::string shape, structure_.Shape());
    if (record_.shape == shape) return absl::OkStatus();
    return With(Failed("the tables that the model reads were changed while it was built"),
                Detail::kNext, "run `windlass run`");
  }

  absl::Status ReadColumns() {
    if (!result_.columns.empty()) return absl::OkStatus();
    WL_ASSIGN(result_.columns, ColumnsOf(attempt_, QueryOf(model_)));
    return CheckColumns(attempt_, model_, result_);
  }

  absl::Status Save() {
    record_.target = model_.table;
    record_.plan = attempt_.plan.name;
    record_.step = attempt_.step.id;
    if (stored_ != record_) WL_TRY(SaveRecord(attempt_.warehouse, record_, stored_.has_value()));
    stored_ = record_;
    return absl::OkStatus();
  }

  // Where DDL commits, no rollback can hide bad rows, so the query itself is checked first. The
  // record is saved first too: a kill must not leave a table that windlass does not know as its
  // own.
  absl::Status BeforeDdl() {
    record_.shape.clear();
    if (afresh_) record_.lineage = record_.inputs = record_.version = "";
    if (!dialect_.abilities().ddl_commits) return absl::OkStatus();
    if (afresh_) WL_TRY(CheckNewRows(attempt_, model_, result_, QueryRows()));
    if (afresh_ && !HasMoreWindows()) WL_TRY(CheckInItsPlace(QueryRows()));
    return Save();
  }

  // Runs the rules and the checks as if the model held `rows`.
  absl::Status CheckInItsPlace(const std::string& rows) {
    if (attempt_.step.warns_on_check) return absl::OkStatus();
    WL_TRY(RunRules(attempt_, result_, {rows, rows}));
    for (const Sequence& check : checks_) {
      const std::string sql =
          WithCtes(dialect_, sql::QuoteName(dialect_, attempt_.step.name) + " AS " + rows,
                   WithoutSchemas(dialect_, check.sql, {model_.table}));
      WL_TRY(RunCheck(attempt_, {sql, check.file, check.line}, attempt_.bindings));
    }
    return absl::OkStatus();
  }

  // Where DDL commits, readers see the new table before Build has run.
  absl::Status FinishAside(Relation& made) {
    if (!dialect_.abilities().ddl_commits || !HasMoreWindows()) return absl::OkStatus();
    database::Table table = result_;
    table.sql = made.sql();
    WL_TRY(Structure(attempt_, model_, made, table).AddIndexes());
    WL_TRY(MergeMoreWindows(table));
    return CheckInItsPlace(fmt::format("(SELECT * FROM {})", made.sql()));
  }

  // All the DDL.
  absl::Status Fit() {
    WL_TRY(ReadColumns());
    WL_ASSIGN(const std::string shape, structure_.Shape());
    const bool view = Is(Materialize::kView);
    const bool fits =
        relation_.sort() == (view ? Sort::kView : Sort::kTable) && record_.shape == shape &&
        record_.materialize == MaterializeName(model_.materialize) &&
        (view ? record_.lineage == model_.lineage : !(afresh_ && model_.keeps_rows()));
    if (!fits) {
      WL_TRY(BeforeDdl());
      bool enough = false;
      if (!view) {
        WL_ASSIGN(enough, structure_.AddColumns(!afresh_));
      }
      const auto finish = [this](Relation& made) { return FinishAside(made); };
      if (!enough) WL_TRY(afresh_ ? structure_.MakeAnew(finish) : structure_.Widen());
      if (!afresh_) NewVersion();  // so that a model with `SELECT *` gets the new columns
      filled_ = !enough && afresh_;
      WL_ASSIGN(record_.shape, structure_.Shape());
      record_.materialize = MaterializeName(model_.materialize);
      if (view) record_.lineage = model_.lineage;
    }
    const bool new_keys = !fits || change_ != Change::kNone || record_.rules != RulesHash();
    return model_.keeps_rows() && new_keys ? structure_.AddIndexes() : absl::OkStatus();
  }

  void NewVersion() { record_.version = std::to_string(WallTime()); }

  // Deleting, unlike TRUNCATE, leaves the old rows to readers until the commit.
  absl::Status Refill() {
    if (!unchanged_ && !filled_ && !Is(Materialize::kView)) {
      WL_TRY(RunWritten(attempt_, "DELETE FROM " + relation_.sql()).status());
      const std::string head =
          fmt::format("INSERT INTO {} ({}{}) ", relation_.sql(), ListColumns(attempt_, result_),
                      Is(Materialize::kHistory) ? ", valid_from, valid_to" : "");
      WL_TRY(RunQuery(attempt_, model_, structure_.FirstRows(head)).status());
    }
    if (unchanged_) {
      log::Debug("{}: nothing that it reads has changed", attempt_.step.id);
    } else if (Is(Materialize::kView)) {
      record_.version = inputs_;
    } else {
      NewVersion();
    }
    record_.inputs = Is(Materialize::kHistory) ? std::to_string(attempt_.window.end) : inputs_;
    WL_TRY(CheckNewRows(attempt_, model_, result_, relation_.sql()));
    WL_TRY(MergeMoreWindows(result_));
    const bool checked = unchanged_ && record_.rules == RulesHash();
    return RunRules(attempt_, result_, {relation_.sql(), checked ? "" : relation_.sql()});
  }

  absl::Status Merge() {
    WL_ASSIGN(const std::string key, ListKey(attempt_, model_, result_));
    WL_TRY(StageRows(attempt_, model_, {}, key));
    WL_TRY(CheckNewRows(attempt_, model_, result_, kNewRows));
    WL_TRY(RefusePartialTotals(attempt_, model_, result_, kNewRows));
    WL_ASSIGN(const std::int64_t changed, MergeIncrement(attempt_, model_, result_, kNewRows));
    if (changed > 0 || record_.lineage != model_.lineage) NewVersion();
    WL_TRY(RunRules(attempt_, result_,
                    {relation_.sql(), record_.rules == RulesHash() ? kNewRows : relation_.sql()}));
    return DropStagedRows(attempt_);
  }

  absl::Status AddVersions(bool waits) {
    if (!waits) {
      WL_ASSIGN(const std::int64_t changed,
                MergeHistory(attempt_, model_, result_, change_ != Change::kNone));
      if (changed > 0 || record_.lineage != model_.lineage) NewVersion();
      record_.inputs = std::to_string(attempt_.window.end);
    }
    // The rules may name columns or rows that the new SQL has not loaded yet.
    if (waits && change_ != Change::kNone) return absl::OkStatus();
    const std::string current =
        fmt::format("(SELECT * FROM {} WHERE valid_to IS NULL)", relation_.sql());
    return RunRules(attempt_, result_, {current, current});
  }

  Attempt& attempt_;
  const plan::Model& model_;
  std::span<const Sequence> checks_;
  const sql::Dialect& dialect_;
  Relation relation_;
  const std::string inputs_;
  std::optional<Record> stored_;
  Record record_;
  database::Table result_;  // the query's columns, under the model's name
  Structure structure_;
  Change change_;

  std::optional<Window> all_time_;  // that an incremental model computes again
  bool unchanged_ = false;          // it is known to hold what its query would give
  bool afresh_ = false;             // none of its old rows stay
  bool filled_ = false;             // its DDL has also filled it
};

absl::Status WithBuilder(Attempt& attempt, const plan::Model& model,
                         std::span<const Sequence> checks, absl::Status (Builder::*work)()) {
  WL_ASSIGN(Standing standing, ReadStanding(attempt, model));
  return (Builder(attempt, model, checks, std::move(standing)).*work)();
}

}  // namespace

absl::Status Define(Attempt& attempt, const plan::Model& model, std::span<const Sequence> checks) {
  const sql::Dialect& dialect = attempt.warehouse.dialect();
  // The receipt is not taken yet, so this lock keeps a second host out.
  const Bindings lock = {{"tag", "windlass_model " + model.table},
                         {"seconds", attempt.plan.warehouse.lock_timeout / kSecond + 1}};
  WL_ASSIGN(const database::Rows held,
            attempt.warehouse.Query(dialect.cubes()->committing_ddl.take_lock(), lock, 1));
  if (FormatScalar(held.values.at(0).at(0)) != "1") {
    return Busy(fmt::format("another windlass is building `{}`", model.table));
  }
  absl::Status status = WithBuilder(attempt, model, checks, &Builder::Define);
  status.Update(attempt.warehouse.Query(dialect.models()->release_lock(), lock, 1).status());
  return status;
}

absl::Status Build(Attempt& attempt, const plan::Model& model, std::span<const Sequence> checks) {
  return WithBuilder(attempt, model, checks, &Builder::Build);
}

}  // namespace windlass::loaders::model
