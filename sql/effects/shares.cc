#include "sql/effects/shares.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "sql/names.h"

namespace windlass::sql {
namespace {

bool VariesByLoad(const Token& before, const Token& token) {
  if (token.parameter()) {
    const std::string_view name = token.name();
    return name.starts_with("window_") || name == "first_window" || name == "mode";
  }
  // Any other function may tell the time.
  if (token.Is("(") && before.kind != Token::Kind::kSymbol) {
    return !before.IsAny({"where", "and", "case", "when", "then", "else", "cast", "coalesce",
                          "lower", "upper", "mod", "substr"});
  }
  if (token.kind == Token::Kind::kSymbol) {
    return !token.IsAny({"=", ".", "::", ";", "(", ")", ",", "%", "/", "|"});
  }
  return token.IsAny({"select", "or", "current_date", "current_timestamp"});
}

bool EqualsVariable(std::span<const Token> condition) {
  const auto is_name = [](const Token& token) {
    return token.kind == Token::Kind::kWord && !absl::ascii_isdigit(token.text[0]) &&
           !token.IsAny({"true", "false", "null"});
  };
  const auto equals = std::ranges::find_if(condition, [](const Token& t) { return t.Is("="); });
  return std::any_of(condition.begin(), equals, is_name) &&
         std::any_of(equals, condition.end(), is_name) &&
         std::ranges::none_of(condition, [](const Token& token) { return token.Is("and"); });
}

}  // namespace

std::span<const Token> FixedCondition(std::span<const Token> statement) {
  const auto where = std::ranges::find_if(statement, [](const Token& token) {
    return token.IsAny({"where", "using"});
  });
  if (where == statement.end() || !where->Is("where") || !statement[0].Is("delete") ||
      !statement[1].Is("from") ||
      std::adjacent_find(where, statement.end(), VariesByLoad) != statement.end() ||
      std::none_of(where, statement.end(), [](const Token& token) { return token.Is("="); })) {
    return {};
  }
  return {where + 1, statement.end()};
}

std::vector<std::string> SharesEmptiedBy(const Dialect& dialect, std::string_view body) {
  std::vector<std::string> tables;
  std::vector<Token> statement;
  Scanner scanner(dialect, body);
  for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (statement.empty() && token.IsAny({"begin", "atomic"})) continue;
    if (statement.empty() && token.IsAny({"insert", "merge", "with", "if", "case"})) break;
    if (!token.Is(";")) {
      statement.push_back(token);
      continue;
    }
    if (EqualsVariable(FixedCondition(statement))) {
      tables.push_back(absl::AsciiStrToLower(NameIn(statement[statement[3].Is(".") ? 4 : 2])));
    }
    statement.clear();
  }
  return tables;
}

}  // namespace windlass::sql
