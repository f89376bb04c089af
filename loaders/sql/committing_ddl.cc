#include "loaders/sql/committing_ddl.h"

#include "database/tables.h"
#include "loaders/sql/sql.h"
#include "sql/binding.h"
#include "sql/url.h"

namespace windlass::loaders {
namespace {

using sql::StatementKind;

bool MakesSomething(StatementKind kind) {
  return kind == StatementKind::kMakesTable || kind == StatementKind::kMakesIndex;
}

absl::Status RefuseCommits(const plan::Plan& plan, const plan::Step& step,
                           std::span<const plan::Script> scripts, bool may_make) {
  WL_ASSIGN(const std::vector<Sequence> sequences,
            SplitScripts(plan, step, plan.warehouse, scripts));
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  bool wrote = false;
  for (const Sequence& sequence : sequences) {
    const StatementKind kind = dialect.KindOf(sequence.sql);
    const bool late_index = may_make && wrote && kind == StatementKind::kMakesIndex;
    wrote |= kind == StatementKind::kPlain;
    if (kind != StatementKind::kCommits && !late_index && (may_make || !MakesSomething(kind)))
      continue;
    return BadInput(Diagnostic{
        .headline = fmt::format("step `{}` has SQL that cannot run", step.id),
        .place = PlaceOf(sequence),
        .cause =
            fmt::format("on {}, DDL such as this would commit the open transaction, and part the "
                        "step's data from its receipt",
                        sql::WarehouseDialect(plan.warehouse.url).name()),
        .next = late_index
                    ? "make the index before the step writes rows"
                    : "put it in a step of its own, with `transaction = false`; use DELETE for "
                      "TRUNCATE; a `[[setup]]` step may make tables, views and indexes"}
                        .Text());
  }
  return absl::OkStatus();
}

class SetupBesideLoader final : public Loader {
 public:
  explicit SetupBesideLoader(std::vector<Sequence> sequences) : sequences_(std::move(sequences)) {}

  absl::Status Run(Attempt& attempt) const override {
    for (const Sequence& sequence : sequences_) {
      const absl::StatusOr<std::int64_t> rows = RunOne(attempt, sequence.sql);
      if (!rows.ok()) return At(rows.status(), sequence);
      WL_TRY(attempt.Ran({.sql = sequence.sql, .place = PlaceOf(sequence), .rows = *rows}));
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    return CheckSequences(sequences_, attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return sequences_; }

 private:
  static absl::StatusOr<std::int64_t> RunOne(Attempt& attempt, const std::string& sql) {
    if (!MakesSomething(attempt.warehouse.dialect().KindOf(sql)))
      return attempt.warehouse.Execute(sql, attempt.bindings);
    WL_ASSIGN(const sql::BoundSql bound,
              sql::Bind(attempt.warehouse.dialect(), sql::Placeholders::kQuestionMarks, sql,
                        attempt.bindings));
    if (!bound.values.empty()) return Failed("DDL takes no values; `:\"name\"` gives it a name");
    WL_TRY(attempt.warehouse.tables().Define(bound.sql));
    return 0;
  }

  std::vector<Sequence> sequences_;
};

}  // namespace

absl::Status CheckCommittingDdl(const plan::Plan& plan, const plan::Step& step) {
  if (!step.atomic()) return absl::OkStatus();
  WL_TRY(RefuseCommits(plan, step, step.clear, false));
  const plan::Traits traits = step.traits();
  if (traits.evidence != plan::Evidence::kSql) return absl::OkStatus();
  return RefuseCommits(plan, step, traits.scripts, step.phase == plan::Phase::kSetup);
}

absl::StatusOr<std::unique_ptr<Loader>> MakeSetupBesideLoader(const plan::Plan& plan,
                                                              const plan::Step& step) {
  WL_ASSIGN(std::vector<Sequence> sequences,
            SplitScripts(plan, step, plan.warehouse, step.traits().scripts));
  return std::make_unique<SetupBesideLoader>(std::move(sequences));
}

}  // namespace windlass::loaders
