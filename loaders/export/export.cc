// The action `query` with `export`: writes one file for each window.
#include <algorithm>
#include <set>
#include <utility>

#include "loaders/action.h"
#include "loaders/copy/query.h"
#include "loaders/export/claims.h"
#include "loaders/export/draft.h"
#include "loaders/export/name.h"
#include "loaders/export/writers.h"
#include "loaders/rows/sink.h"
#include "sql/statement.h"

namespace windlass::loaders {
namespace exports {
namespace {

struct ExportWork final : Preparation {
  std::vector<Claim> claims;
  std::vector<std::unique_ptr<Draft>> drafts;
};

// Writes the drafts, between the step's `clear` and its checks.
class DraftsLoader final : public Loader {
 public:
  DraftsLoader(const plan::Export& action, StepQuery query)
      : action_(action), query_(std::move(query)) {}

  absl::Status Run(Attempt& attempt) const override {
    auto& work = static_cast<ExportWork&>(*attempt.preparation);
    WL_ASSIGN(database::Connection* const source, query_.Connect(attempt));
    for (const Claim& claim : work.claims) {
      WL_TRY(CheckStagedRows(attempt, claim, source->dialect()));
      WL_ASSIGN(work.drafts.emplace_back(), Write(attempt, *source, claim));
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(database::Connection* const source, query_.Connect(attempt));
    WL_ASSIGN(const bool ready, query_.Validate(*source, attempt.bindings, warnings));
    return ready ? Open(*source, attempt.bindings).status() : absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {query_.sequence}; }

 private:
  // A staging table holds the rows of the attempt's window, and the file may be for another.
  absl::Status CheckStagedRows(const Attempt& attempt, const Claim& claim,
                               const sql::Dialect& dialect) const {
    const Window staged{attempt.window.begin + attempt.step.lookback, attempt.window.end};
    if (attempt.staging_table.empty() || claim.window == staged) return absl::OkStatus();
    const auto names = sql::ParameterNames(dialect, query_.sequence.sql);
    if (staged.begin <= claim.window.begin && claim.window.end <= staged.end &&
        std::ranges::count(names, "window_begin") > 0 &&
        std::ranges::count(names, "window_end") > 0) {
      return absl::OkStatus();
    }
    return With(
        Failed(fmt::format("{} is the file of the window {}, and the staging table `{}` holds {}",
                           claim.name, FormatWindow(claim.window), attempt.staging_table,
                           FormatWindow(staged))),
        Detail::kNext,
        "select by :window_begin and :window_end, from a table that keeps its rows;\nor restate "
        "one file's window at a time; or remove the step's files and `reset` it");
  }

  absl::StatusOr<std::unique_ptr<database::RowReader>> Open(database::Connection& source,
                                                            const Bindings& bindings) const {
    WL_ASSIGN(std::unique_ptr<database::RowReader> rows, query_.Open(source, bindings));
    std::set<std::string_view> names;
    for (const database::Column& column : rows->columns()) {
      if (names.insert(column.name).second) continue;
      return At(With(Failed(fmt::format("the query has the column `{}` twice", column.name)),
                     Detail::kNext, "drop or rename one of them"),
                query_.sequence);
    }
    return rows;
  }

  absl::StatusOr<std::unique_ptr<Draft>> Write(Attempt& attempt, database::Connection& source,
                                               const Claim& claim) const {
    WL_ASSIGN(auto rows, Open(source, BindWindow(attempt.step, attempt.bindings, claim.window)));
    WL_ASSIGN(auto draft,
              Draft::Begin(PathOfFile(attempt.plan, claim.name), claim.name, claim.old));
    const database::Store store = StoreOf(query_.database, source);
    const absl::StatusOr<std::int64_t> count =
        action_.format == plan::Export::Format::kParquet
            ? WriteParquet(attempt, *rows, store, *draft)
            : WriteLines(attempt, action_, *rows, store, *draft);
    if (!count.ok()) return At(count.status(), query_.sequence);
    WL_ASSIGN(const std::string hash, draft->Seal(attempt.watch));
    WL_TRY(attempt.Ran({.sql = query_.sequence.sql,
                        .place = PlaceOf(query_.sequence),
                        .rows = *count,
                        .rows_read = *count,
                        .note = fmt::format("{} sha256:{}", claim.name, hash),
                        .inserted = *count}));
    return draft;
  }

  const plan::Export& action_;
  const StepQuery query_;
};

// The files appear only after the step's checks have passed.
class ExportLoader final : public Loader {
 public:
  explicit ExportLoader(std::unique_ptr<Loader> step) : step_(std::move(step)) {}

  absl::Status Prepare(Attempt& attempt) const override {
    auto work = std::make_unique<ExportWork>();
    if (attempt.window.begin + attempt.step.lookback < attempt.window.end) {
      WL_ASSIGN(work->claims, ClaimFiles(attempt));
      // After a `reset`, an old file may reach into time that the tables do not hold again yet. It
      // stays as it is until the window that reaches its end.
      if (!attempt.restating && attempt.staging_table.empty() &&
          work->claims.back().window.end > attempt.window.end) {
        work->claims.pop_back();
      }
    }
    attempt.preparation = std::move(work);
    return absl::OkStatus();
  }

  absl::Status Run(Attempt& attempt) const override {
    WL_TRY(step_->Run(attempt));
    for (const auto& draft : static_cast<ExportWork&>(*attempt.preparation).drafts) {
      WL_TRY(draft->Publish());
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_TRY(WarnOfSharedNames(attempt, warnings));
    return step_->Check(attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return step_->Sequences(); }

 private:
  static absl::Status WarnOfSharedNames(const Attempt& attempt,
                                        std::vector<std::string>& warnings) {
    const plan::Step& step = attempt.step;
    const Duration shortest = std::max({attempt.plan.align, step.align, kMillisecond});
    std::string before;
    for (int i = 0; i < 3; ++i) {
      const Window window{step.start + i * shortest, step.start + (i + 1) * shortest};
      WL_ASSIGN(std::string name,
                NameOfFile(attempt.plan, step, BindWindow(step, attempt.bindings, window)));
      if (name == before) {
        warnings.push_back(fmt::format(
            "two windows of `{}` could both be named {}, and the second would then fail; set "
            "`align`, or put more of the time into `export`",
            step.id, name));
        break;
      }
      before = std::move(name);
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<Loader> step_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeExportLoader(const plan::Plan& plan,
                                                         const plan::Step& step,
                                                         const Functions& /*functions*/) {
  const plan::Export& action = ExportOf(step);
  Bindings sample = BindWindow(step, plan.VarsOf(step), {step.start, step.start});
  if (step.project >= 0) sample["project"] = plan.projects[step.project].name;
  if (const absl::Status named = NameOfFile(plan, step, sample).status(); !named.ok()) {
    return BadInput(Diagnostic{.headline = MessageOf(named),
                               .place = fmt::format("{}:{}", plan.file, step.line)}
                        .Text());
  }
  WL_ASSIGN(auto drafts,
            MakeQueryLoader(plan, step, action.query, action.source, [&action](StepQuery query) {
              return std::make_unique<DraftsLoader>(action, std::move(query));
            }));
  WL_ASSIGN(auto whole, WithClearAndChecks(plan, step, std::move(drafts)));
  return std::make_unique<ExportLoader>(std::move(whole));
}

}  // namespace
}  // namespace exports

template <>
ActionCode CodeOf<std::shared_ptr<const plan::Export>>() {
  return {.make = exports::MakeExportLoader,
          .runs_whole_step = true,
          .reset = exports::ResetClaims,
          .forget = exports::ForgetClaims,
          .rename = exports::RenameClaims};
}

}  // namespace windlass::loaders
