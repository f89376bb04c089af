// The warehouse, as the code that writes SQL for reports uses it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/tables.h"
#include "loaders/loader.h"
#include "sql/url.h"

namespace windlass::cubes {

using Strings = std::vector<std::string>;

// Errors carry the statement as Detail::kSql. Values come back as text, and NULL as "".
class Session {
 public:
  Session(const plan::Plan& plan, database::Connection& warehouse)
      : plan_(plan), warehouse_(warehouse) {}
  explicit Session(loaders::Attempt& attempt)
      : plan_(attempt.plan), warehouse_(attempt.warehouse), attempt_(&attempt) {}

  const plan::Plan& plan() const { return plan_; }
  database::Connection& warehouse() { return warehouse_; }
  const sql::Dialect& dialect() const { return warehouse_.dialect(); }
  bool postgres() const { return !dialect().abilities().loose_types; }
  absl::Status Check() const;

  // From now on `:windlass_<name>` stands for this SQL literal. The planner sees the value, and
  // the journal only the name. No name may be the beginning of another.
  void Set(std::string_view name, std::string literal);

  // Work that the journal shows as a sequence. Both bind the plan's vars.
  absl::StatusOr<std::int64_t> Run(const std::string& sql);
  absl::StatusOr<Strings> RunForRow(const std::string& sql);

  // Bookkeeping, which it does not show.
  absl::Status Do(const std::string& sql, const Bindings& bindings = {});
  absl::StatusOr<std::vector<Strings>> Select(const std::string& sql,
                                              const Bindings& bindings = {});
  // The first value of the first row, if any.
  absl::StatusOr<std::string> Value(const std::string& sql, const Bindings& bindings = {});

  // Runs DDL that needs an exclusive lock, all of it or none; an error leaves the transaction
  // usable. Readers queue behind whoever waits for such a lock, so this waits for moments only,
  // again and again until `patience` (default: the warehouse's `lock_timeout`) is spent.
  absl::Status Alter(const Strings& statements, std::optional<Duration> patience = {});

  // For a table of windlass's own, whose name needs no quotes.
  absl::StatusOr<bool> Exists(const std::string& table);
  absl::StatusOr<std::optional<database::Table>> Describe(const std::string& written) {
    return warehouse_.tables().Describe(written);
  }
  // For a table that must exist.
  absl::StatusOr<std::vector<database::Column>> ColumnsOf(const std::string& written);

 private:
  std::string Expand(const std::string& sql) const;
  absl::Status TryAll(const Strings& statements);

  const plan::Plan& plan_;
  database::Connection& warehouse_;
  loaders::Attempt* attempt_ = nullptr;
  std::map<std::string, std::string> literals_;
};

std::string Quote(std::string_view name);
std::string Join(const Strings& parts, std::string_view separator = ", ");
std::string Lower(std::string_view text);
// 0 for NULL.
std::int64_t ToInteger(const std::string& text);
absl::Status WithRemedy(std::string_view message, std::string_view next);

}  // namespace windlass::cubes
