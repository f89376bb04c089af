#include "cubes/session.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>

namespace windlass::cubes {

absl::Status Session::Check() const {
  return attempt_ == nullptr ? absl::OkStatus() : attempt_->watch.Check();
}

void Session::Set(std::string_view name, std::string literal) {
  literals_[fmt::format(":windlass_{}", name)] = std::move(literal);
}

std::string Session::Expand(const std::string& sql) const {
  return absl::StrReplaceAll(sql, literals_);
}

absl::StatusOr<std::int64_t> Session::Run(const std::string& sql) {
  const auto rows = warehouse_.Execute(Expand(sql), plan_.vars);
  if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
  if (attempt_ != nullptr) WL_TRY(attempt_->Ran({.sql = sql, .rows = *rows}));
  return *rows;
}

absl::StatusOr<Strings> Session::RunForRow(const std::string& sql) {
  WL_ASSIGN(std::vector<Strings> rows, Select(sql, plan_.vars));
  WL_CHECK(rows.size() == 1);
  if (attempt_ != nullptr) WL_TRY(attempt_->Ran({.sql = sql, .rows_read = 1}));
  return std::move(rows[0]);
}

absl::Status Session::Do(const std::string& sql, const Bindings& bindings) {
  const auto rows = warehouse_.Execute(Expand(sql), bindings);
  return rows.ok() ? absl::OkStatus() : With(rows.status(), Detail::kSql, sql);
}

absl::StatusOr<std::vector<Strings>> Session::Select(const std::string& sql,
                                                     const Bindings& bindings) {
  const auto rows = warehouse_.Query(Expand(sql), bindings, database::Connection::kAllRows);
  if (!rows.ok()) return With(rows.status(), Detail::kSql, sql);
  std::vector<Strings> texts;
  texts.reserve(rows->values.size());
  for (const std::vector<Scalar>& row : rows->values) {
    Strings& text = texts.emplace_back();
    for (const Scalar& value : row) text.push_back(FormatScalar(value));
  }
  return texts;
}

absl::StatusOr<std::string> Session::Value(const std::string& sql, const Bindings& bindings) {
  WL_ASSIGN(const std::vector<Strings> rows, Select(sql, bindings));
  return rows.empty() ? "" : rows[0][0];
}

absl::Status Session::TryAll(const Strings& statements) {
  WL_TRY(Do("SAVEPOINT windlass_alter"));
  absl::Status status;
  for (const std::string& sql : statements) {
    if (status = Do(sql); !status.ok()) break;
  }
  if (!status.ok() && !Do("ROLLBACK TO SAVEPOINT windlass_alter").ok()) return status;
  WL_TRY(Do("RELEASE SAVEPOINT windlass_alter"));
  return status;
}

absl::Status Session::Alter(const Strings& statements, std::optional<Duration> patience) {
  if (!postgres()) return TryAll(statements);
  WL_ASSIGN(const std::string before, Value("SHOW lock_timeout"));
  Strings guarded = {"SET LOCAL lock_timeout = '50ms'"};
  guarded.insert(guarded.end(), statements.begin(), statements.end());
  guarded.push_back(fmt::format("SET LOCAL lock_timeout = '{}'", before));
  const Time end = SteadyTime() + patience.value_or(plan_.warehouse.lock_timeout);
  for (;;) {
    absl::Status status = TryAll(guarded);
    if (DetailOf(status, Detail::kCode) != "55P03") return status;
    if (SteadyTime() >= end) {
      return With(status, Detail::kNext,
                  "a reader's open transaction keeps the old structure in use; when it has ended, "
                  "run `windlass run`");
    }
    for (int i = 0; i < 4; ++i) {
      WL_TRY(Check());
      absl::SleepFor(absl::Microseconds(Watch::kInterval));
    }
  }
}

absl::StatusOr<bool> Session::Exists(const std::string& table) {
  WL_ASSIGN(const std::string found,
            Value(postgres() ? "SELECT to_regclass(:name)::text"
                             : "SELECT name FROM sqlite_schema WHERE name = :name",
                  {{"name", table}}));
  return !found.empty();
}

absl::StatusOr<std::vector<database::Column>> Session::ColumnsOf(const std::string& written) {
  WL_ASSIGN(std::optional<database::Table> table, Describe(written));
  if (!table) return Failed(fmt::format("the warehouse has no table `{}`", written));
  return std::move(table->columns);
}

std::string Quote(std::string_view name) { return sql::QuoteWith('"', name); }

std::string Join(const Strings& parts, std::string_view separator) {
  return absl::StrJoin(parts, ToAbsl(separator));
}

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(ToAbsl(text)); }

std::int64_t ToInteger(const std::string& text) {
  std::int64_t value = 0;
  return absl::SimpleAtoi(text, &value) ? value : 0;
}

absl::Status WithRemedy(std::string_view message, std::string_view next) {
  return With(Failed(message), Detail::kNext, next);
}

}  // namespace windlass::cubes
