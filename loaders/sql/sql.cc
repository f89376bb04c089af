#include "loaders/sql/sql.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>

#include "base/words.h"
#include "database/tables.h"
#include "loaders/action.h"
#include "loaders/sql/committing_ddl.h"
#include "sql/effects/mentions.h"
#include "sql/scanner.h"
#include "sql/url.h"

namespace windlass::loaders {
namespace {

constexpr std::array<std::string_view, 5> kBuiltInNames{"window_begin", "window_end", "project",
                                                        "first_window", "mode"};

// `error` is placed by At.
absl::Status RefusedSql(const plan::Step& step, const absl::Status& error) {
  return BadInput(Diagnostic{.headline = fmt::format("step `{}` has SQL that cannot run", step.id),
                             .place = DetailOf(error, Detail::kPlace),
                             .cause = MessageOf(error),
                             .next = DetailOf(error, Detail::kNext)}
                      .Text());
}

absl::Status CheckParameters(const Bindings& vars, const sql::Dialect& dialect,
                             const std::string& sql) {
  if (sql.find(':') == std::string::npos) return absl::OkStatus();
  sql::Scanner scanner(dialect, sql);
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (!token.parameter() || vars.contains(token.name()) ||
        std::ranges::count(kBuiltInNames, token.name()) > 0) {
      continue;
    }
    std::string known;
    for (const std::string_view name : kBuiltInNames) known += fmt::format(" :{}", name);
    for (const auto& [name, value] : vars) known += " :" + name;
    const absl::Status error = BadInput(fmt::format("`:{}` has no value", token.name()));
    return With(With(error, Detail::kOffset, std::to_string(token.offset)), Detail::kNext,
                fmt::format("add `{}` to `[vars]`, or use one of{}", token.name(), known));
  }
  return absl::OkStatus();
}

bool StartsWithWord(const sql::Dialect& dialect, const Sequence& sequence,
                    std::initializer_list<std::string_view> words) {
  return sql::Scanner(dialect, sequence.sql).Next().IsAny(words);
}

class SequenceLoader final : public Loader {
 public:
  SequenceLoader(std::vector<Sequence> sequences, bool atomic)
      : sequences_(std::move(sequences)), atomic_(atomic) {}

  absl::Status Run(Attempt& attempt) const override {
    for (const Sequence& sequence : sequences_) {
      const absl::StatusOr<std::int64_t> rows =
          attempt.warehouse.Execute(sequence.sql, attempt.bindings);
      if (!rows.ok()) {
        absl::Status error = At(rows.status(), sequence);
        // A procedure may commit before it fails.
        const bool nothing_done =
            &sequence == sequences_.data() && !CutShort(error, attempt) &&
            !StartsWithWord(attempt.warehouse.dialect(), sequence, {"call", "do"});
        return atomic_ || nothing_done ? error : InDoubt(error);
      }
      const absl::Status journaled =
          attempt.Ran({.sql = sequence.sql, .place = PlaceOf(sequence), .rows = *rows});
      if (!journaled.ok()) return atomic_ ? journaled : InDoubt(journaled);
    }
    return absl::OkStatus();
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    return CheckSequences(sequences_, attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return sequences_; }
  bool Plain() const override { return atomic_; }

 private:
  static bool CutShort(const absl::Status& error, const Attempt& attempt) {
    // 57014: cancelled by someone else, or by the server's `statement_timeout`.
    return absl::IsCancelled(error) || absl::IsDeadlineExceeded(error) ||
           !attempt.warehouse.alive() || DetailOf(error, Detail::kCode) == "57014";
  }

  std::vector<Sequence> sequences_;
  bool atomic_;
};

class ClearBeforeCreateLoader final : public Loader {
 public:
  explicit ClearBeforeCreateLoader(std::vector<Sequence> sequences)
      : sequences_(std::move(sequences)) {}

  absl::Status Run(Attempt& attempt) const override {
    WL_ASSIGN(std::vector<Sequence> needed, Needed(attempt));
    return SequenceLoader(std::move(needed), /*atomic=*/true).Run(attempt);
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const std::vector<Sequence> needed, Needed(attempt));
    return CheckSequences(needed, attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return sequences_; }

 private:
  absl::StatusOr<std::vector<Sequence>> Needed(Attempt& attempt) const {
    const std::string& into = attempt.step.into()->table;
    WL_ASSIGN(const auto table, attempt.warehouse.tables().Describe(into));
    std::vector<Sequence> needed = sequences_;
    if (table) return needed;
    WL_ASSIGN(const sql::TableName own, sql::ParseTableName(into));
    const sql::Dialect& dialect = attempt.warehouse.dialect();
    std::erase_if(needed, [&](const Sequence& sequence) {
      bool found = false;
      for (const sql::Mention& named :
           sql::FindMentions(dialect, sequence.sql, sql::Text::kStatement, attempt.bindings).list) {
        if (named.kind != sql::Mention::Kind::kTable || named.uses == use::kRead) continue;
        found = absl::EqualsIgnoreCase(named.name.name, own.name) &&
                absl::EqualsIgnoreCase(named.name.schema, own.schema);
        if (!found) break;
      }
      return found && StartsWithWord(dialect, sequence, {"delete", "truncate", "update"});
    });
    return needed;
  }

  std::vector<Sequence> sequences_;
};

}  // namespace

absl::StatusOr<std::vector<Sequence>> SplitScripts(const plan::Plan& plan, const plan::Step& step,
                                                   const plan::Database& database,
                                                   std::span<const plan::Script> scripts) {
  return SplitScripts(plan, step, sql::WarehouseDialect(database.url), scripts);
}

absl::StatusOr<std::vector<Sequence>> SplitScripts(const plan::Plan& plan, const plan::Step& step,
                                                   const sql::Dialect& dialect,
                                                   std::span<const plan::Script> scripts) {
  std::vector<Sequence> sequences;
  for (const plan::Script& script : scripts) {
    absl::StatusOr<std::vector<sql::Statement>> statements = sql::Split(dialect, script.text);
    if (!statements.ok()) {
      return RefusedSql(step, At(statements.status(), {script.text, script.file, script.line,
                                                       script.line == 1 ? 1 : 0}));
    }
    for (sql::Statement& statement : *statements) {
      // A script that starts inside a line of the plan does not know at which column.
      const int column = statement.line == 1 && script.line > 1 ? 0 : statement.column;
      sequences.push_back(
          {std::move(statement.sql), script.file, script.line + statement.line - 1, column});
      const absl::Status bound = CheckParameters(plan.VarsOf(step), dialect, sequences.back().sql);
      if (!bound.ok()) return RefusedSql(step, At(bound, sequences.back()));
    }
  }
  return sequences;
}

absl::Status CheckSequences(std::span<const Sequence> sequences, Attempt& attempt,
                            std::vector<std::string>& warnings) {
  for (const Sequence& sequence : sequences) {
    const absl::Status status = attempt.warehouse.Validate(sequence.sql, attempt.bindings);
    if (status.ok()) continue;
    // What a statement makes may exist because the step has run, or be dropped just before.
    if (StartsWithWord(attempt.warehouse.dialect(), sequence, {"create"}) &&
        MessageOf(status).ends_with("already exists")) {
      continue;
    }
    const std::string words = MessageOf(status);
    const bool may_pass = absl::IsNotFound(status) || words.starts_with("duplicate column name") ||
                          words.starts_with("there is already") ||
                          words.starts_with("ON CONFLICT clause does not match");
    absl::Status error = At(status, sequence);
    if (!may_pass) return error;
    warnings.push_back(fmt::format("{}: {}; that is right only if earlier SQL changes it",
                                   DetailOf(error, Detail::kPlace), FirstLine(words)));
  }
  return absl::OkStatus();
}

std::unique_ptr<Loader> MakeSequenceLoader(std::vector<Sequence> sequences, bool atomic) {
  return std::make_unique<SequenceLoader>(std::move(sequences), atomic);
}

std::unique_ptr<Loader> MakeClearLoader(const plan::Step& step, std::vector<Sequence> sequences) {
  if (step.into() == nullptr || !step.into()->create) {
    return MakeSequenceLoader(std::move(sequences), step.atomic());
  }
  return std::make_unique<ClearBeforeCreateLoader>(std::move(sequences));
}

namespace {

absl::StatusOr<std::unique_ptr<Loader>> MakeSqlLoader(const plan::Plan& plan,
                                                      const plan::Step& step,
                                                      const Functions& /*functions*/) {
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  if (dialect.abilities().ddl_commits && step.phase == plan::Phase::kSetup && step.atomic()) {
    return MakeSetupBesideLoader(plan, step);
  }
  const auto& sql = std::get<plan::Sql>(step.action);
  WL_ASSIGN(std::vector<Sequence> sequences, SplitScripts(plan, step, plan.warehouse, sql.scripts));
  if (sequences.empty()) {
    const absl::Status error = With(BadInput("it has no statement, and would still count as done"),
                                    Detail::kNext, "write its SQL, or say `enabled = false`");
    return RefusedSql(step,
                      With(error, Detail::kPlace, fmt::format("{}:{}", plan.file, step.line)));
  }
  for (const Sequence& sequence : sequences) {
    if (sql.transaction || !StartsWithWord(dialect, sequence, {"savepoint"})) continue;
    return RefusedSql(step, At(With(BadInput("a savepoint needs a transaction"), Detail::kNext,
                                    "remove it, or remove `transaction = false`"),
                               sequence));
  }
  return MakeSequenceLoader(std::move(sequences), sql.transaction);
}

}  // namespace

template <>
ActionCode CodeOf<plan::Sql>() {
  return {.make = MakeSqlLoader};
}

}  // namespace windlass::loaders
