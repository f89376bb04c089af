#include "plan/sql_habits.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <span>

#include "base/status.h"
#include "plan/row_matching.h"
#include "sql/effects/assignments.h"
#include "sql/effects/shares.h"
#include "sql/names.h"
#include "sql/scanner.h"
#include "sql/url.h"

namespace windlass::plan {
namespace {

using SqlTokens = std::vector<sql::Token>;

// The tokens of each statement, which end with the one that closes it.
std::vector<SqlTokens> StatementsOf(const sql::Dialect& dialect, std::span<const Script> scripts) {
  std::vector<SqlTokens> statements;
  for (const Script& script : scripts) {
    sql::Scanner scanner(dialect, script.text);
    for (bool ended = false; !ended;) {
      SqlTokens& tokens = statements.emplace_back();
      do {
        ended = tokens.emplace_back(scanner.Next()).end();
      } while (!ended && !tokens.back().Is(";"));
    }
  }
  return statements;
}

bool BindsName(const SqlTokens& tokens, std::string_view name) {
  return std::ranges::any_of(tokens, [name](const sql::Token& token) {
    return token.parameter() && token.name() == name;
  });
}

bool HasName(std::span<const sql::Token> tokens, const Bindings& vars, const std::string& table) {
  return std::ranges::any_of(tokens, [&, bare = sql::BareName(table)](const sql::Token& token) {
    const auto var = token.parameter() ? vars.find(std::string(token.name())) : vars.end();
    return absl::EqualsIgnoreCase(
        var != vars.end() ? FormatScalar(var->second) : sql::NameIn(token), bare);
  });
}

// Whether it deletes the same rows of the table in every load.
bool DeletesFixedRows(const SqlTokens& tokens, const Bindings& vars, const std::string& table) {
  const std::span<const sql::Token> condition = sql::FixedCondition(tokens);
  return !condition.empty() && HasName({tokens.data(), condition.data()}, vars, table);
}

// Whether it binds a var whose value is the step's project's own.
bool BindsProjectVar(const Plan& plan, const Step& step, const SqlTokens& tokens) {
  return std::ranges::any_of(plan.VarsOf(step), [&](const auto& var) {
    const auto general = plan.vars.find(var.first);
    return (general == plan.vars.end() || general->second != var.second) &&
           BindsName(tokens, var.first);
  });
}

}  // namespace

bool EmptiesShareOf(const Plan& plan, const Step& step, const std::string& table) {
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  const auto deletes = [&](const SqlTokens& tokens) {
    return DeletesFixedRows(tokens, plan.VarsOf(step), table);
  };
  if (std::ranges::any_of(StatementsOf(dialect, step.clear), deletes)) return true;
  // Outside `clear`, only the project tells a step's own rows from unwanted ones. A var may also
  // name unwanted ones, but those are deleted after the new rows have gone in.
  bool added = false;
  for (const SqlTokens& tokens : StatementsOf(dialect, step.traits().scripts)) {
    const bool own =
        BindsName(tokens, "project") || (!added && BindsProjectVar(plan, step, tokens));
    if (own && deletes(tokens) && !HasWord(tokens, {"and"})) return true;
    added = added || (HasWord(tokens, {"insert", "replace", "merge"}) &&
                      HasName(tokens, plan.VarsOf(step), table));
  }
  return false;
}

bool NamesTable(const Plan& plan, const Step& step, std::span<const Script> scripts,
                const std::string& table) {
  return std::ranges::any_of(
      StatementsOf(sql::WarehouseDialect(plan.warehouse.url), scripts),
      [&](const SqlTokens& tokens) { return HasName(tokens, plan.VarsOf(step), table); });
}

bool JoinsTable(const Plan& plan, const Step& step, const std::string& table) {
  struct Level {  // of parentheses
    bool joins = false;
    bool names = false;
  };
  const Traits traits = step.traits();
  for (const SqlTokens& tokens :
       StatementsOf(sql::WarehouseDialect(plan.warehouse.url),
                    traits.scripts.empty() ? traits.source_scripts : traits.scripts)) {
    std::vector<Level> levels(1);
    bool after_join = false;
    for (const sql::Token& token : tokens) {
      if (token.Is("(")) levels.push_back({.joins = after_join});
      if (token.Is(")") && levels.size() > 1) levels.pop_back();
      after_join = token.Is("join");
      Level& level = levels.back();
      level.joins = level.joins || after_join;
      level.names = level.names || HasName({&token, 1}, plan.VarsOf(step), table);
      if (level.joins && level.names) return true;
    }
  }
  return false;
}

SqlHabits HabitsOf(const Plan& plan, const Step& step) {
  const Traits traits = step.traits();
  SqlHabits habits;
  const auto note_bounds = [&habits](const SqlTokens& tokens) {
    habits.binds_begin = habits.binds_begin || BindsName(tokens, "window_begin");
    habits.binds_window =
        habits.binds_window || habits.binds_begin || BindsName(tokens, "window_end");
  };
  if (!traits.source.empty()) {
    const std::string& url = plan.sources.at(std::string(traits.source)).url;
    std::ranges::for_each(StatementsOf(sql::SourceDialect(url), traits.source_scripts),
                          note_bounds);
  }
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  const std::vector<SqlTokens> statements = StatementsOf(dialect, traits.scripts);
  const RowMatching matching = MatchingOf(dialect, statements, plan.VarsOf(step));
  habits.matches_rows = matching.matches_rows;
  habits.inserts_missing = matching.inserts_missing;
  habits.adds_up = matching.upserts_sums;
  for (const SqlTokens& tokens : statements) {
    note_bounds(tokens);
    habits.adds_up = habits.adds_up || sql::AddsToOwnValue(tokens);
    habits.skips_conflicts = habits.skips_conflicts || HasWord(tokens, {"conflict", "ignore"});
    habits.keyless = habits.keyless || tokens[0].Is("replace") || HasWord(tokens, {"duplicate"}) ||
                     (tokens[0].Is("insert") && tokens[1].Is("or"));
  }
  return habits;
}

}  // namespace windlass::plan
