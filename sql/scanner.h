// Cuts SQL into tokens, as far as is needed to tell code from strings, names and comments.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "sql/statement.h"

namespace windlass::sql {

struct Syntax;  // sql/dialect.h

struct Token {
  enum class Kind : std::uint8_t {
    kEnd,
    kWord,        // a keyword, a bare name or a number
    kQuoted,      // a string or a quoted name; one that is never closed runs to the end
    kValue,       // :name or :'name'
    kName,        // :"name"
    kSymbol,      // any other character, or `::`
    kDelimiter,   // what a `DELIMITER` line has put in the place of `;`. It Is(";")
    kCodeMark,    // the `/*!50001` or the `*/` around SQL in a comment
    kOpenComment  // a /* that is never closed
  };
  Kind kind = Kind::kEnd;
  std::string_view text;
  size_t offset = 0;

  bool end() const { return kind == Kind::kEnd; }
  bool parameter() const { return kind == Kind::kValue || kind == Kind::kName; }
  // A parameter's name, without colon and quotes.
  std::string_view name() const;
  // Whether it is this word (in any letter case) or symbol.
  bool Is(std::string_view word) const;
  bool IsAny(std::initializer_list<std::string_view> words) const;
};

// Skips spaces, comments and `DELIMITER` lines. Takes any bytes, in linear time. The text outlives
// the scanner.
class Scanner {
 public:
  Scanner(const Dialect& dialect, std::string_view sql);

  Token Next();
  // As Next, which skips tokens of Kind::kCodeMark.
  Token NextOrMark();

  // Whether the last token stands in a comment that holds SQL, or opens one.
  bool in_code_comment() const { return in_code_comment_; }
  // Whether a `DELIMITER` line has replaced the semicolon.
  bool has_delimiter() const { return !delimiter_.empty(); }

 private:
  char At(size_t position) const { return position < sql_.size() ? sql_[position] : '\0'; }
  bool SkipBlanks();
  bool SkipDelimiterLine();
  bool DelimiterAt(size_t position) const;
  size_t CodeMarkEnd(size_t start) const;
  bool EndsLabel(size_t colon) const;
  size_t CommentEnd(size_t start) const;
  size_t QuoteEnd(size_t start, char close, bool backslashes) const;
  size_t EscapeStringEnd(size_t start) const;
  size_t DollarQuoteEnd(size_t start) const;
  size_t ParameterEnd(size_t start) const;
  std::pair<Token::Kind, size_t> TokenAt(size_t start) const;

  const Syntax* syntax_;
  std::string_view sql_;
  size_t position_ = 0;
  int brackets_ = 0;
  Token last_;
  bool in_code_comment_ = false;
  std::string_view delimiter_;  // empty for the semicolon
};

// `name` as a quoted identifier.
std::string QuoteName(const Dialect& dialect, std::string_view name);

}  // namespace windlass::sql
