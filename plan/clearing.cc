#include "plan/clearing.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/status.h"
#include "sql/effects/mentions.h"
#include "sql/effects/tokens.h"
#include "sql/url.h"

namespace windlass::plan {
namespace {

// The tokens [begin, end) of one script.
struct OneStatement {
  const sql::Tokens& tokens;
  size_t begin = 0;
  size_t end = 0;

  bool Has(std::initializer_list<std::string_view> words) const {
    for (size_t at = begin; at < end; ++at) {
      if (tokens[at].IsAny(words)) return true;
    }
    return false;
  }
};

void EachStatement(const sql::Dialect& dialect, std::span<const Script> scripts,
                   const Bindings& vars, const std::function<void(const OneStatement&)>& visit) {
  for (const Script& script : scripts) {
    const sql::Tokens tokens(dialect, script.text, vars);
    for (size_t at = 0; at < tokens.size(); at = tokens.StatementEnd(at) + 1) {
      visit({tokens, at, tokens.StatementEnd(at)});
    }
  }
}

bool IsValue(const sql::Token& token, std::string_view name) {
  return token.kind == sql::Token::Kind::kValue && token.name() == name;
}

// Whether the bound at `at` is cut down to a date.
bool IsRoundedToDay(const sql::Tokens& tokens, size_t at) {
  for (size_t next = at + 1; tokens[next].IsAny({"::", "as"}); next += 2) {
    if (tokens[next + 1].Is("date")) return true;
  }
  if (tokens[at - 1].Is("(")) {
    return tokens[at - 2].Is("date") || (tokens[at - 2].IsAny({"substr", "substring"}) &&
                                         tokens[at + 2].Is("1") && tokens[at + 4].Is("10"));
  }
  if (!tokens[at - 1].Is(",") || !tokens[at - 3].Is("(")) return false;
  const absl::string_view unit = ToAbsl(tokens[at - 2].text);
  return (tokens[at - 4].Is("date_trunc") && absl::EqualsIgnoreCase(unit, "'day'")) ||
         (tokens[at - 4].Is("strftime") && (unit == "'%Y-%m-%d'" || unit == "'%F'"));
}

enum class Side : std::uint8_t { kNone, kLower, kUpper };

// Which end of a range the bound at `at` is, also from inside a function.
Side SideOf(const sql::Tokens& tokens, size_t at) {
  size_t before = at - 1;
  if (tokens[before].Is(",") && tokens[before - 2].Is("(")) before -= 2;
  if (tokens[before].Is("(")) before -= 2;
  if (tokens[before].Is("=") && tokens[before - 1].IsAny({"<", ">"})) --before;
  if (tokens[before].IsAny({">", "=", "between"}) || tokens[at + 1].Is("<")) return Side::kLower;
  return tokens[before].Is("<") || tokens[at + 1].Is(">") ? Side::kUpper : Side::kNone;
}

// Whether something is taken from the bound at `at`, as in `date(:window_begin, '-6 days')`.
bool IsMovedBack(const sql::Tokens& tokens, size_t at) {
  size_t next = at + 1;
  while (tokens[next].Is("::")) next += 2;
  return tokens[tokens.Skip(next, {")"})].Is("-") || tokens[at - 2].Is("date_sub") ||
         (tokens[next].Is(",") && tokens[next + 1].text.starts_with("'-"));
}

// Visits each DELETE from the table in the step's `clear` and SQL, from after the table's name.
void EachDelete(const Plan& plan, const Step& step, const std::string& table,
                const std::function<void(const OneStatement& condition)>& visit) {
  const auto look = [&](const OneStatement& statement) {
    const sql::Tokens& tokens = statement.tokens;
    if (!tokens[statement.begin].Is("delete")) return;
    size_t at = tokens.Skip(statement.begin + 1, {"from", "only"});
    const std::optional<sql::TableName> name = tokens.TakeName(at);
    if (name && absl::EqualsIgnoreCase(name->name, sql::BareName(table))) {
      visit({tokens, at, statement.end});
    }
  };
  for (const std::span<const Script> scripts : {{step.clear}, step.traits().scripts}) {
    EachStatement(sql::WarehouseDialect(plan.warehouse.url), scripts, plan.VarsOf(step), look);
  }
}

bool GoesByQuery(const OneStatement& condition) {
  return condition.Has({"select", "using", "join"});
}

// Whether it compares with a moving time, and has no lower end.
bool PicksOlderRows(const OneStatement& condition) {
  const sql::Tokens& tokens = condition.tokens;
  bool compares = false;
  bool moves = false;
  bool begin = false;
  bool end = false;
  for (size_t at = condition.begin; at < condition.end; ++at) {
    const sql::Token& token = tokens[at];
    const bool bound = sql::IsBound(token);
    if (token.Is("between") || (bound && SideOf(tokens, at) == Side::kLower)) return false;
    if (bound) (IsValue(token, "window_begin") ? begin : end) = true;
    const bool less = token.Is("<") && !tokens[at + 1].Is(">");
    // Rows that are too old may also be those whose age is more than some span.
    const bool more = token.Is(">") && !tokens[at - 1].IsAny({"<", "-", ">"});
    compares = compares || less || more;
    moves = moves || bound || absl::EqualsIgnoreCase(ToAbsl(token.text), "'now'") ||
            token.IsAny({"now", "current_date", "current_timestamp", "localtimestamp", "curdate",
                         "utc_timestamp", "unixepoch", "today", "age", "max"});
  }
  // Both bounds make a range, however they are converted.
  return compares && moves && !(begin && end);
}

// Whether each of its terms has a bound, and the range begins at `:window_begin`.
bool GoesByWindowAlone(const OneStatement& condition) {
  if (GoesByQuery(condition)) return false;
  const sql::Tokens& tokens = condition.tokens;
  bool from_begin = false;
  bool bound = false;  // in the term since the last AND
  for (size_t at = condition.begin; at < condition.end; ++at) {
    if (tokens[at].Is("and") && !bound) return false;
    bound = sql::IsBound(tokens[at]) || (bound && !tokens[at].Is("and"));
    from_begin =
        from_begin || (IsValue(tokens[at], "window_begin") && SideOf(tokens, at) == Side::kLower);
  }
  return bound && from_begin;
}

bool LooksBack(const OneStatement& statement) {
  const sql::Tokens& tokens = statement.tokens;
  int open_below = 0;  // ranges that end at the window, less those that begin at it
  int depth = 0;
  int deepest_bound = -1;
  int deepest_over = -1;
  for (size_t at = statement.begin; at < statement.end; ++at) {
    depth += static_cast<int>(tokens[at].Is("(")) - static_cast<int>(tokens[at].Is(")"));
    if (tokens[at].Is("over")) deepest_over = std::max(deepest_over, depth);
    const Side side = sql::IsBound(tokens[at]) ? SideOf(tokens, at) : Side::kNone;
    if (side == Side::kNone) continue;
    if (side == Side::kLower && IsMovedBack(tokens, at)) return true;
    open_below += side == Side::kUpper ? 1 : -1;
    deepest_bound = std::max(deepest_bound, depth - static_cast<int>(tokens[at - 1].Is("(")));
  }
  // A window function sees all rows if the bounds only pick among its results.
  return open_below > 0 || (deepest_bound >= 0 && deepest_over > deepest_bound);
}

// Whether one statement reads a table, and adds what it makes of that to the same table.
bool ReadsOwnRows(const sql::Dialect& dialect, const Script& script, const Bindings& vars) {
  for (const sql::Statement& statement :
       sql::Split(dialect, script.text).value_or(std::vector<sql::Statement>())) {
    const std::vector<std::string> words = sql::WordsOf(dialect, statement.sql);
    if (std::ranges::count(words, "not") > 0) continue;  // it only looks for the missing rows
    std::set<std::string> read;
    std::set<std::string> added;
    for (const sql::Mention& mention :
         sql::FindMentions(dialect, statement.sql, sql::Text::kStatement, vars).list) {
      if (mention.uses == use::kRead) read.insert(mention.name.name);
      if ((mention.uses & use::kAdds) != 0) added.insert(mention.name.name);
    }
    if (std::ranges::find_first_of(read, added) != read.end()) return true;
  }
  return false;
}

}  // namespace

Clearing ClearingOf(const Plan& plan, const Step& step) {
  bool bound = false;
  bool first = false;
  Clearing clearing;
  const auto look = [&](const OneStatement& statement) {
    bool below = statement.Has({"<"});
    bool lower = false;
    int begins = 0;
    int rounded = 0;
    for (size_t at = statement.begin; at < statement.end; ++at) {
      const sql::Token& token = statement.tokens[at];
      bound = bound || sql::IsBound(token);
      first = first || IsValue(token, "first_window");
      below = below || IsValue(token, "window_end");
      if (!IsValue(token, "window_begin")) continue;
      ++begins;
      lower = lower || SideOf(statement.tokens, at) == Side::kLower;
      rounded += static_cast<int>(IsRoundedToDay(statement.tokens, at));
    }
    clearing.open_ended = clearing.open_ended || (begins > 0 && statement.Has({">"}) && !below);
    clearing.by_day = clearing.by_day || (lower && rounded == begins);
  };
  EachStatement(sql::WarehouseDialect(plan.warehouse.url), step.clear, plan.VarsOf(step), look);
  clearing.only_first = first && !bound;
  return clearing;
}

bool ClearsWholeWindow(const Plan& plan, const Step& step, const std::string& table) {
  bool clears = false;
  EachDelete(plan, step, table, [&clears](const OneStatement& condition) {
    clears = clears || GoesByWindowAlone(condition);
  });
  return clears;
}

Deleting DeletingOf(const Plan& plan, const Step& step, const std::string& table) {
  Deleting deleting;
  EachDelete(plan, step, table, [&deleting](const OneStatement& condition) {
    deleting.older = deleting.older || PicksOlderRows(condition);
    deleting.others = deleting.others || GoesByQuery(condition) || GoesByWindowAlone(condition);
  });
  return deleting;
}

Selecting SelectingOf(const Plan& plan, const Step& step) {
  const Traits traits = step.traits();
  const Bindings& vars = plan.VarsOf(step);
  Selecting selecting;
  bool rounds = false;
  const auto look = [&](const OneStatement& statement) {
    const sql::Tokens& tokens = statement.tokens;
    if (tokens[statement.begin].Is("delete")) return;
    bool plain = false;
    int selects = 0;
    for (size_t at = statement.begin; at < statement.end; ++at) {
      selects += static_cast<int>(tokens[at].Is("select"));
      if (!IsValue(tokens[at], "window_begin") || SideOf(tokens, at) != Side::kLower) continue;
      const bool stands = !tokens[at - 1].IsAny({"(", ","}) && !IsRoundedToDay(tokens, at);
      (stands ? plain : rounds) = true;
    }
    selecting.from_begin = selecting.from_begin || plain;
    selecting.nested = selecting.nested || (plain && selects > 1);
    selecting.looks_back = selecting.looks_back || LooksBack(statement);
  };
  if (!traits.source.empty()) {
    const std::string& url = plan.sources.at(std::string(traits.source)).url;
    EachStatement(sql::SourceDialect(url), traits.source_scripts, vars, look);
  }
  const sql::Dialect& dialect = sql::WarehouseDialect(plan.warehouse.url);
  EachStatement(dialect, traits.scripts, vars, look);
  for (const Script& script : traits.scripts) {
    selecting.looks_back = selecting.looks_back || ReadsOwnRows(dialect, script, vars);
  }
  selecting.from_begin = selecting.from_begin && !rounds;
  return selecting;
}

}  // namespace windlass::plan
