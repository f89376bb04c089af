#include "sql/effects/tokens.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

namespace windlass::sql {

Tokens::Tokens(const Dialect& dialect, std::string_view sql, const Bindings& vars) : vars_(vars) {
  constexpr size_t kBytesPerToken = 3;
  tokens_.reserve(sql.size() / kBytesPerToken);
  Scanner scanner(dialect, sql);
  for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) tokens_.push_back(token);
  after_group_.assign(tokens_.size(), tokens_.size());
  std::vector<size_t> open;
  for (size_t at = 0; at < tokens_.size(); ++at) {
    if (tokens_[at].text == "(") open.push_back(at);
    if (tokens_[at].text != ")" || open.empty()) continue;
    after_group_[open.back()] = at + 1;
    open.pop_back();
  }
}

size_t Tokens::StatementEnd(size_t at) const {
  while (at < size() && tokens_[at].text != ";") {
    at = tokens_[at].text == "(" ? AfterGroup(at) : at + 1;
  }
  return std::min(at, size());
}

size_t Tokens::Skip(size_t at, std::initializer_list<std::string_view> words) const {
  while ((*this)[at].IsAny(words)) ++at;
  return at;
}

bool Tokens::IsBare(size_t at) const {
  return (*this)[at].kind == Token::Kind::kWord && (*this)[at - 1].text != "." &&
         (*this)[at + 1].text != ".";
}

std::optional<TableName> Tokens::TakeName(size_t& at) const {
  TableName name;
  for (size_t part = at;; part += 2) {
    const Token& token = (*this)[part];
    name.schema = std::move(name.name);
    name.schema_quoted = name.name_quoted;
    name.name_quoted = token.kind != Token::Kind::kWord;
    if (token.kind == Token::Kind::kName) {
      const auto value = vars_.find(token.name());
      name.name = value == vars_.end() ? "" : FormatScalar(value->second);
    } else {
      // SQLite takes a string where only a name can stand.
      name.name = token.text.starts_with('\'') ? StringIn(token) : NameIn(token);
    }
    if (name.name.empty()) return std::nullopt;
    if ((*this)[part + 1].text != ".") {
      at = part + 1;
      return name;
    }
  }
}

bool IsBound(const Token& token) {
  return token.parameter() && (token.name() == "window_begin" || token.name() == "window_end");
}

std::string StringIn(const Token& token) {
  const std::string_view text = token.text;
  if (token.kind != Token::Kind::kQuoted) return "";
  const size_t quote = text.starts_with('$') ? text.find('$', 1) + 1 : 1;
  if (text.size() < 2 * quote || (quote == 1 && text[0] != '\'')) return "";
  const std::string_view inside = text.substr(quote, text.size() - 2 * quote);
  return quote > 1 ? std::string(inside) : absl::StrReplaceAll(ToAbsl(inside), {{"''", "'"}});
}

std::string TextAfter(const Dialect& dialect, std::string_view sql, std::string_view word) {
  Scanner scanner(dialect, sql);
  int depth = 0;
  for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    depth += token.Is("(") ? 1 : token.Is(")") ? -1 : 0;
    if (depth == 0 && token.Is(word)) return std::string(sql.substr(token.offset + word.size()));
  }
  return "";
}

}  // namespace windlass::sql
