// The loader of `[[mirror]]`.
#include <algorithm>

#include "loaders/action.h"
#include "loaders/mirror/mirror.h"
#include "loaders/mirror/pass.h"
#include "loaders/mirror/position.h"
#include "sql/effects/finder.h"
#include "sql/url.h"

namespace windlass::loaders {
namespace mirror {
namespace {

class MirrorLoader final : public Loader {
 public:
  absl::Status Prepare(Attempt& attempt) const override {
    // A loader lasts for one run, and the tables need be no newer than the start of that run.
    const bool refreshed = done_mode_ != plan::Mode::kIncremental || attempt.mode == done_mode_;
    if (!done_.empty() && attempt.position == done_ && refreshed) return absl::OkStatus();
    WL_ASSIGN(std::unique_ptr<Ends> ends, Ends::Open(attempt));
    auto pass = std::make_unique<Pass>(std::move(ends));
    WL_TRY(pass->Prepare());
    attempt.preparation = std::move(pass);
    return absl::OkStatus();
  }

  absl::Status Run(Attempt& attempt) const override {
    if (attempt.preparation == nullptr) {
      WL_CHECK(!done_.empty() && attempt.position == done_);
      attempt.note = done_note_;
      return absl::OkStatus();
    }
    WL_TRY(static_cast<Pass&>(*attempt.preparation).Finish());
    done_ = attempt.position;
    done_note_ = attempt.note;
    done_mode_ = attempt.mode;
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const std::unique_ptr<Ends> ends, Ends::Open(attempt));
    WL_ASSIGN(database::Receipts found, attempt.warehouse.receipts().Read(false));
    WL_ASSIGN(const Catalog catalog, ReadCatalog(attempt.warehouse));
    const auto stream =
        ends->OpenLog(SlotName(found.warehouse, attempt.plan.name, attempt.step.id));
    if (stream != nullptr) {
      WL_TRY(stream->CheckServer(!LogPlace::Parse(found.by_step[attempt.step.id].position)));
    }
    WL_ASSIGN(const Selection selection, Select(*ends, catalog, stream.get()));
    warnings.insert(warnings.end(), selection.warnings.begin(), selection.warnings.end());
    if (stream != nullptr) WL_TRY(stream->CheckTables(Publishable(selection)));
    WL_ASSIGN(const std::vector<Job> jobs,
              Assess(*ends, Inherited(attempt, catalog), selection, stream != nullptr));
    for (const Job& job : jobs) {
      if (job.made && !job.reshape) continue;
      std::vector<database::Column> columns = job.table->layout.columns;
      const database::Table wanted{.columns = columns};
      const database::Table made = job.made.value_or(database::Table());
      for (const database::Column& old : made.columns) {
        if (wanted.Find(old.name) == nullptr) columns.push_back(old);
      }
      (*attempt.expected)[job.table->layout.sql] = std::move(columns);
    }
    return absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {}; }

 private:
  // The catalog as the next run will have it, once it has followed the step's `was`.
  static Catalog Inherited(const Attempt& attempt, Catalog catalog) {
    for (auto& [target, record] : catalog) {
      if (std::ranges::count(attempt.step.was, record.step) > 0) record.step = attempt.step.id;
    }
    return catalog;
  }

  // What this run's last attempt has set. No two attempts at one step run at once.
  mutable std::string done_;
  mutable std::string done_note_;
  mutable plan::Mode done_mode_ = plan::Mode::kIncremental;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeMirrorLoader(const plan::Plan& plan,
                                                         const plan::Step& step,
                                                         const Functions& /*functions*/) {
  const auto& mirror = std::get<plan::Mirror>(step.action);
  const sql::Dialect& dialect = sql::SourceDialect(plan.sources.at(mirror.source).url);
  if (!mirror.log || database::HasChangeStream(dialect)) return std::make_unique<MirrorLoader>();
  return BadInput(Diagnostic{
      .headline = fmt::format("step `{}` cannot read the log of `{}`", step.id, mirror.source),
      .place = fmt::format("{}:{}", plan.file, step.line),
      .cause = "`method = \"log\"` needs a source with a `postgresql://` URL",
      .next = "use `method = \"compare\"`"}
                      .Text());
}

// Applies `change` to each record of the step.
absl::Status ChangeRecords(const plan::Plan& plan, const std::string& step,
                           database::Connection& warehouse,
                           const std::function<void(Record&)>& change) {
  WL_ASSIGN(Catalog catalog, ReadCatalog(warehouse));
  for (auto& [target, record] : catalog) {
    if (record.plan != plan.name || record.step != step) continue;
    change(record);
    WL_TRY(SaveRecord(warehouse, record));
  }
  return absl::OkStatus();
}

absl::Status RenameMirror(const plan::Plan& plan, const std::string& from, const std::string& to,
                          database::Connection& warehouse) {
  return ChangeRecords(plan, from, warehouse, [&to](Record& record) { record.step = to; });
}

absl::Status AddMirrorEffects(const plan::Plan& plan, const plan::Step& step,
                              database::Connection* warehouse, sql::EffectsFinder& finder) {
  if (warehouse == nullptr) return absl::OkStatus();
  WL_ASSIGN(const std::vector<std::string> tables, TablesOf(*warehouse, plan.name, step.id));
  for (const std::string& table : tables) {
    finder.AddTable(table, use::kUpsert | use::kDelete | use::kTarget);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReleaseTables(const plan::Plan& plan, const std::string& step,
                           std::optional<Time> watermark, database::Connection& warehouse) {
  return ChangeRecords(plan, step, warehouse, [watermark](Record& record) {
    record.plan.clear();
    record.step.clear();
    record.forgotten_at = std::max(record.forgotten_at, watermark.value_or(0));
    if (record.state == Record::State::kKept) record.state = Record::State::kCopied;
  });
}

}  // namespace mirror

template <>
ActionCode CodeOf<plan::Mirror>() {
  return {.make = mirror::MakeMirrorLoader,
          .rename = mirror::RenameMirror,
          .effects = mirror::AddMirrorEffects};
}

}  // namespace windlass::loaders
