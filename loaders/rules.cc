#include "loaders/rules.h"

#include <fmt/format.h>

#include "loaders/checks.h"
#include "plan/rules.h"
#include "sql/scanner.h"

namespace windlass::loaders {
namespace {

// A query for the rows that break one rule.
struct RuleQuery {
  std::string what;
  std::string sql;
  Bindings bindings;
};

class RuleWriter {
 public:
  RuleWriter(const Attempt& attempt, const database::Table& table, const RuleRows& rows)
      : attempt_(attempt), table_(table), rows_(rows) {}

  absl::StatusOr<std::vector<RuleQuery>> Write(const plan::Rules& rules) && {
    if (!rows_.fresh.empty()) {
      for (const std::string& column : rules.not_null) WL_TRY(NotNull(column));
      for (const plan::Rules::Accepted& accepted : rules.accepted) WL_TRY(Accepted(accepted));
      if (!rules.unique.empty()) WL_TRY(Unique(rules.unique));
    }
    // An old row breaks this rule too, when the row that it refers to is deleted.
    for (const plan::Rules::Reference& reference : rules.references) WL_TRY(Refers(reference));
    return std::move(queries_);
  }

 private:
  RuleQuery& Add(std::string_view key, std::string_view columns, std::string sql) {
    return queries_.emplace_back(
        RuleQuery{fmt::format("`{}` on {} ({})", key, table_.name, columns), std::move(sql)});
  }

  absl::Status NotNull(const std::string& name) {
    WL_ASSIGN(const std::string column, ColumnSql(attempt_, table_, name, "not_null"));
    Add("not_null", name,
        fmt::format("SELECT * FROM {} AS t WHERE {} IS NULL", rows_.fresh, column));
    return absl::OkStatus();
  }

  absl::Status Accepted(const plan::Rules::Accepted& accepted) {
    WL_ASSIGN(const std::string column, ColumnSql(attempt_, table_, accepted.column, "accepted"));
    Bindings values;
    std::vector<std::string> names;
    names.reserve(accepted.values.size());
    for (const Scalar& value : accepted.values) {
      names.push_back(fmt::format("windlass_accepted_{}", names.size() + 1));
      values[names.back()] = value;
    }
    Add("accepted", accepted.column,
        fmt::format("SELECT * FROM {} AS t WHERE {} NOT IN (:{})", rows_.fresh, column,
                    fmt::join(names, ", :")))
        .bindings = std::move(values);
    return absl::OkStatus();
  }

  absl::Status Unique(const std::vector<std::string>& names) {
    std::vector<std::string> columns;
    for (const std::string& name : names) {
      WL_ASSIGN(columns.emplace_back(), ColumnSql(attempt_, table_, name, "unique"));
    }
    const std::string list = fmt::format("{}", fmt::join(columns, ", "));
    const std::string chosen =
        rows_.fresh == rows_.all
            ? fmt::format("{} IS NOT NULL", fmt::join(columns, " IS NOT NULL AND "))
            : fmt::format("({0}) IN (SELECT {0} FROM {1} AS fresh)", list, rows_.fresh);
    Add("unique", fmt::format("{}", fmt::join(names, ", ")),
        fmt::format("SELECT {0}, count(*) AS times FROM {1} AS t WHERE {2} GROUP BY {0} "
                    "HAVING count(*) > 1",
                    list, rows_.all, chosen));
    return absl::OkStatus();
  }

  absl::Status Refers(const plan::Rules::Reference& reference) {
    WL_ASSIGN(const std::string column,
              ColumnSql(attempt_, table_, reference.column, "references"));
    WL_ASSIGN(std::optional<database::Table> parent,
              attempt_.warehouse.tables().Describe(reference.table));
    const bool own = parent ? parent->sql == table_.sql : reference.table == table_.name;
    if (own) parent = table_;
    if (!parent) {
      return absl::NotFoundError(
          fmt::format("`references` names `{}`, and there is no such table", reference.table));
    }
    WL_ASSIGN(const std::string key, ColumnSql(attempt_, *parent, reference.key, "references"));
    Add("references", reference.column,
        fmt::format("SELECT * FROM {0} AS t WHERE {1} IS NOT NULL AND NOT EXISTS "
                    "(SELECT 1 FROM {2} AS parent WHERE parent.{3} = t.{1})",
                    rows_.all, column, own ? rows_.all : parent->sql, key));
    return absl::OkStatus();
  }

  const Attempt& attempt_;
  const database::Table& table_;
  const RuleRows& rows_;
  std::vector<RuleQuery> queries_;
};

class RulesLoader final : public Loader {
 public:
  absl::Status Run(Attempt& attempt) const override {
    WL_ASSIGN(const std::optional<database::Table> table, RuledTable(attempt));
    if (table) return RunRules(attempt, *table, {table->sql, table->sql});
    // A step that has had no file yet has not made its table.
    if (attempt.step.into() != nullptr && attempt.step.into()->create) return absl::OkStatus();
    return Failed(fmt::format("there is no table `{}` to check", attempt.step.RuledTable()));
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& /*warnings*/) const override {
    WL_ASSIGN(const std::optional<database::Table> table, RuledTable(attempt));
    return table ? CheckRuleColumns(attempt, *table) : absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {}; }

 private:
  static absl::StatusOr<std::optional<database::Table>> RuledTable(Attempt& attempt) {
    return attempt.warehouse.tables().Describe(attempt.step.RuledTable());
  }
};

}  // namespace

absl::StatusOr<std::string> ColumnSql(const Attempt& attempt, const database::Table& table,
                                      const std::string& column, std::string_view key) {
  if (const database::Column* found = table.Find(column)) {
    return sql::QuoteName(attempt.warehouse.dialect(), found->name);
  }
  std::vector<std::string_view> names;
  names.reserve(table.columns.size());
  for (const database::Column& other : table.columns) names.emplace_back(other.name);
  return With(absl::NotFoundError(fmt::format("`{}` names `{}`, but the columns of `{}` are: {}",
                                              key, column, table.name, fmt::join(names, ", "))),
              Detail::kNext, "correct the plan, then run `windlass run`");
}

absl::Status RunRules(Attempt& attempt, const database::Table& table, const RuleRows& rows) {
  if (!attempt.step.rules) return absl::OkStatus();
  WL_ASSIGN(std::vector<RuleQuery> queries,
            RuleWriter(attempt, table, rows).Write(*attempt.step.rules));
  for (RuleQuery& query : queries) {
    query.bindings.insert(attempt.bindings.begin(), attempt.bindings.end());
    WL_TRY(RunCheck(attempt, {query.sql + kOffendersLimit}, query.bindings, query.what));
  }
  return absl::OkStatus();
}

absl::Status CheckRuleColumns(Attempt& attempt, const database::Table& table) {
  if (!attempt.step.rules) return absl::OkStatus();
  // An earlier step may yet make a table that `references` names.
  plan::Rules rules = *attempt.step.rules;
  for (const plan::Rules::Reference& reference : std::exchange(rules.references, {})) {
    WL_TRY(ColumnSql(attempt, table, reference.column, "references").status());
  }
  return RuleWriter(attempt, table, {table.sql, table.sql}).Write(rules).status();
}

std::unique_ptr<Loader> MakeRulesLoader() { return std::make_unique<RulesLoader>(); }

}  // namespace windlass::loaders
