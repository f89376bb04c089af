// A text's tokens, for code that looks ahead and back.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/scalar.h"
#include "sql/names.h"
#include "sql/scanner.h"

namespace windlass::sql {

// The text and the vars outlive it.
class Tokens {
 public:
  Tokens(const Dialect& dialect, std::string_view sql, const Bindings& vars);

  size_t size() const { return tokens_.size(); }
  // An end token for any place outside the text, so `at - 1` is safe at the start too.
  const Token& operator[](size_t at) const { return at < tokens_.size() ? tokens_[at] : end_; }

  // The place after the `)` that matches the `(` at `at`.
  size_t AfterGroup(size_t at) const { return after_group_[at]; }
  // The place of the next `;` outside parentheses, or the end.
  size_t StatementEnd(size_t at) const;
  // The first place from `at` that holds none of `words`.
  size_t Skip(size_t at, std::initializer_list<std::string_view> words) const;

  // Whether the word at `at` may be a keyword: it is no part of a dotted name.
  bool IsBare(size_t at) const;
  // The last two parts of the dotted name at `at`, which then moves past it. Nothing where no name
  // stands, or where a part is a `:"name"` without a value.
  std::optional<TableName> TakeName(size_t& at) const;

 private:
  std::vector<Token> tokens_;
  std::vector<size_t> after_group_;
  const Bindings& vars_;
  Token end_;
};

// Whether it is `:window_begin` or `:window_end`.
bool IsBound(const Token& token);

// What a string stands for, whether in single or in dollar quotes.
std::string StringIn(const Token& token);

// What follows the first `word` outside parentheses, as a view's query follows AS. Else empty.
std::string TextAfter(const Dialect& dialect, std::string_view sql, std::string_view word);

}  // namespace windlass::sql
