#include "sql/effects/assignments.h"

#include <absl/strings/ascii.h>

#include <set>
#include <string>

#include "sql/names.h"

namespace windlass::sql {
namespace {

bool Combines(const Token& before, const Token& token) {
  if (token.Is("*")) return !before.Is("(");
  if (token.Is("(")) {
    return before.IsAny({"concat", "concat_ws", "array_append", "array_prepend", "array_cat",
                         "json_insert", "jsonb_insert", "json_array_append", "date_add"});
  }
  return token.IsAny({"+", "-", "/", "|"});
}

}  // namespace

bool AddsToOwnValue(std::span<const Token> statement) {
  std::set<std::string> columns;  // that are being assigned to; `(a, b) = …` has several
  bool assigning = false;
  bool in_value = false;
  bool names_one = false;
  bool combines = false;
  int depth = 0;
  for (size_t at = 1; at < statement.size(); ++at) {
    const Token& token = statement[at];
    const Token& before = statement[at - 1];
    const bool starts = token.Is("set") || (token.Is("update") && before.Is("key"));
    if (starts) depth = 0;
    if (!starts && !assigning) continue;
    depth += static_cast<int>(token.Is("(")) - static_cast<int>(token.Is(")"));
    if (starts || depth < 0 || (depth == 0 && token.IsAny({",", "where", "from", "returning"}))) {
      assigning = starts || token.Is(",");
      in_value = names_one = combines = false;
      columns.clear();
      continue;
    }
    const std::string name = absl::AsciiStrToLower(NameIn(token));
    if (!in_value) {
      in_value = token.Is("=");
      if (depth == 0 && !name.empty()) columns.clear();  // that was its table
      if (!name.empty()) columns.insert(name);
      continue;
    }
    // `excluded.n` and `VALUES(n)` are the new row's.
    const bool incoming = statement[at - 2].IsAny({"excluded", "values", "value"});
    names_one = names_one || (!incoming && columns.contains(name));
    combines = combines || Combines(before, token);
    if (names_one && combines) return true;
  }
  return false;
}

}  // namespace windlass::sql
