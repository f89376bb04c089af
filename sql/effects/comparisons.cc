#include "sql/effects/comparisons.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <set>

#include "sql/effects/mentions.h"
#include "sql/effects/tokens.h"

namespace windlass::sql {
namespace {

bool Converts(const Token& token) {
  return token.IsAny({"+", "-", "*", "/", "%", "|", "::", "at", "div"});
}

// The column, with its table or alias as the schema, that the bound at `at` is compared with.
std::optional<TableName> ColumnBeside(const Tokens& tokens, size_t at) {
  size_t before = at - 1;
  while (tokens[before].IsAny({"<", ">", "="})) --before;
  // A lone `=` may be an assignment.
  const bool after_operator = before < at - 1 && !(before == at - 2 && tokens[at - 1].Is("="));
  if (tokens[before].Is("between") || after_operator) {
    if (Converts(tokens[at + 1])) return std::nullopt;
    if (!after_operator) --before;
    while (tokens[before - 1].Is(".")) before -= 2;
    if (Converts(tokens[before - 1]) || tokens[before - 1].Is(">")) return std::nullopt;
    return tokens[before].text.starts_with('\'') ? std::nullopt : tokens.TakeName(before);
  }
  size_t after = tokens.Skip(at + 1, {"<", ">", "="});
  if (after == at + 1 || Converts(tokens[at - 1]) || tokens[after].text.starts_with('\'')) {
    return std::nullopt;
  }
  const std::optional<TableName> column = tokens.TakeName(after);
  return Converts(tokens[after]) || tokens[after].Is("(") ? std::nullopt : column;
}

}  // namespace

std::vector<BoundComparison> FindBoundComparisons(const Dialect& dialect,
                                                  std::string_view statement,
                                                  const Bindings& vars) {
  const Tokens tokens(dialect, statement, vars);
  std::set<std::pair<std::string, std::string>> columns;  // each with its table or alias
  std::set<std::string> computed;  // names that the statement gives to its own expressions
  bool other_way_in = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    other_way_in = other_way_in || (tokens[at].Is("or") && !tokens[at - 1].Is("insert")) ||
                   tokens[at].IsAny({"union", "case"});
    if (tokens[at].Is("as")) computed.insert(absl::AsciiStrToLower(NameIn(tokens[at + 1])));
    if (!IsBound(tokens[at])) continue;
    if (const auto column = ColumnBeside(tokens, at)) columns.emplace(column->schema, column->name);
  }
  std::vector<BoundComparison> comparisons;
  if (columns.empty()) return comparisons;
  const Mentions mentions = FindMentions(dialect, statement, Text::kStatement, vars);
  const bool nested = std::ranges::count_if(WordsOf(dialect, statement),
                                            [](const auto& word) { return word == "select"; }) > 1;
  for (const auto& [owner, column] : columns) {
    for (const Mention& table : mentions.list) {
      if (table.kind != Mention::Kind::kTable ||
          (table.uses & (use::kRead | use::kUpdate | use::kDelete)) == 0) {
        continue;
      }
      const std::string& called = table.text.empty() ? table.name.name : table.text;
      const bool its_own = absl::EqualsIgnoreCase(owner, called);
      const bool maybe = (owner.empty() || nested) &&
                         !(nested && computed.contains(absl::AsciiStrToLower(column)));
      if (!its_own && !maybe) continue;
      comparisons.push_back({table.name, column, table.uses == use::kRead && !other_way_in});
    }
  }
  return comparisons;
}

}  // namespace windlass::sql
