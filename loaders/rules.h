// A step's `unique`, `not_null`, `accepted` and `references`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders {

// The rows that rules are checked on. Each is a table's SQL name, or a query in parentheses.
struct RuleRows {
  std::string all;
  // Those of `all` that have not passed the same rules before; empty if there are none.
  std::string fresh;
};

// The name of a column of `table` as SQL. kNotFound, naming the plan's `key`, if it has none such.
absl::StatusOr<std::string> ColumnSql(const Attempt& attempt, const database::Table& table,
                                      const std::string& column, std::string_view key);

// Runs the step's rules, as RunCheck does. `table` gives the columns, and the name for messages.
absl::Status RunRules(Attempt& attempt, const database::Table& table, const RuleRows& rows);

// For `check`: whether the rules' columns exist.
absl::Status CheckRuleColumns(Attempt& attempt, const database::Table& table);

// Runs the rules of a step on all of its one target.
std::unique_ptr<Loader> MakeRulesLoader();

}  // namespace windlass::loaders
