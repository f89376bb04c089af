#include "sql/scanner.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "sql/dialect.h"
#include "sql/names.h"

namespace windlass::sql {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool StartsName(char c) {
  return absl::ascii_isalpha(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool ContinuesName(char c) { return StartsName(c) || absl::ascii_isdigit(c); }

// Whether a colon after this token, inside brackets, is that of a slice such as a[1:n].
bool EndsOperand(const Token& token) {
  if (token.kind == Token::Kind::kSymbol) return token.Is(")") || token.Is("]");
  return !token.IsAny({"and", "between", "case", "else", "from", "ilike", "like", "limit", "not",
                       "offset", "or", "select", "then", "when", "where", "zone"});
}

}  // namespace

Scanner::Scanner(const Dialect& dialect, std::string_view sql)
    : syntax_(&dialect.syntax()), sql_(sql) {}

std::string_view Token::name() const {
  return StartsName(text[1]) ? text.substr(1) : text.substr(2, text.size() - 3);
}

bool Token::Is(std::string_view word) const {
  if (kind == Kind::kDelimiter) return word == ";";
  return text.size() == word.size() && absl::EqualsIgnoreCase(ToAbsl(text), ToAbsl(word));
}

bool Token::IsAny(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [this](std::string_view word) { return Is(word); });
}

bool Scanner::DelimiterAt(size_t position) const {
  return has_delimiter() && sql_.substr(position).starts_with(delimiter_);
}

// As in the servers' own client, the line stands between statements and is never sent.
bool Scanner::SkipDelimiterLine() {
  constexpr std::string_view kWord = "delimiter ";
  const bool between = last_.end() || last_.Is(";");
  if (syntax_->bodies != Bodies::kBlocks || !between || in_code_comment_ ||
      !absl::StartsWithIgnoreCase(ToAbsl(sql_.substr(position_)), "delimiter") ||
      !absl::ascii_isblank(At(position_ + kWord.size() - 1))) {
    return false;
  }
  size_t begin = position_ + kWord.size();
  while (absl::ascii_isblank(At(begin))) ++begin;
  size_t end = begin;
  while (end < sql_.size() && !absl::ascii_isspace(sql_[end])) ++end;
  std::string_view text = sql_.substr(begin, end - begin);
  if (text.size() > 2 && (text[0] == '\'' || text[0] == '"') && text.back() == text[0]) {
    text = text.substr(1, text.size() - 2);
  }
  constexpr size_t kLongest = 15;  // the client's limit
  if (text.empty() || text.size() > kLongest) return false;
  delimiter_ = text == ";" ? "" : text;
  position_ = end;
  return true;
}

// `start` itself where no such mark starts.
size_t Scanner::CodeMarkEnd(size_t start) const {
  if (!syntax_->code_comments) return start;
  const std::string_view rest = sql_.substr(start);
  if (in_code_comment_) return rest.starts_with("*/") ? start + 2 : start;
  // No server has this version. `mariadb-dump` hides a command for its client behind it.
  if (rest.starts_with("/*M!999999") || rest.starts_with("/*!999999")) return start;
  if (!rest.starts_with("/*!") && !rest.starts_with("/*M!")) return start;
  const size_t code = start + rest.find('!') + 1;
  size_t digits = 0;
  while (digits < 6 && absl::ascii_isdigit(At(code + digits))) ++digits;
  return digits < 5 ? code : code + digits;  // a version has five digits or six
}

// Whether this is the colon of `label:BEGIN`.
bool Scanner::EndsLabel(size_t colon) const {
  if (syntax_->bodies != Bodies::kBlocks || last_.kind != Token::Kind::kWord ||
      last_.offset + last_.text.size() != colon || !EndsOperand(last_)) {
    return false;
  }
  size_t end = colon + 1;
  while (ContinuesName(At(end))) ++end;
  return Token{.text = sql_.substr(colon + 1, end - colon - 1)}.IsAny(
      {"begin", "for", "loop", "repeat", "while"});
}

// `start` itself where no comment starts, and kNowhere for one that is never closed.
size_t Scanner::CommentEnd(size_t start) const {
  const bool hashes = syntax_->hash_comments;
  const bool dashes = At(start) == '-' && At(start + 1) == '-' &&
                      (!hashes || static_cast<unsigned char>(At(start + 2)) <= ' ');
  if (dashes || (hashes && At(start) == '#')) {
    const char* line_ends = syntax_->return_ends_lines ? "\r\n" : "\n";
    return std::min(sql_.find_first_of(line_ends, start), sql_.size());
  }
  if (At(start) != '/' || At(start + 1) != '*') return start;
  int depth = 1;
  for (size_t i = start + 2; i < sql_.size(); ++i) {
    if (sql_[i] == '*' && At(i + 1) == '/') {
      ++i;
      if (--depth == 0) return i + 1;
    } else if (syntax_->nested_comments && sql_[i] == '/' && At(i + 1) == '*') {
      ++i;
      ++depth;
    }
  }
  return kNowhere;
}

// False at a comment that is never closed.
bool Scanner::SkipBlanks() {
  while (true) {
    while (absl::ascii_isspace(At(position_))) ++position_;
    if (DelimiterAt(position_) || CodeMarkEnd(position_) != position_) return true;
    if (SkipDelimiterLine()) continue;
    const size_t end = CommentEnd(position_);
    if (end == kNowhere) return false;
    if (end == position_) return true;
    position_ = end;
  }
}

size_t Scanner::QuoteEnd(size_t start, char close, bool backslashes) const {
  for (size_t i = start + 1; i < sql_.size(); ++i) {
    if (backslashes && sql_[i] == '\\') {
      ++i;
    } else if (sql_[i] == close) {
      if (close == ']' || At(i + 1) != close) return i + 1;
      ++i;
    }
  }
  return sql_.size();
}

// PostgreSQL joins strings that only a line break parts, and backslashes then escape in both.
size_t Scanner::EscapeStringEnd(size_t start) const {
  while (true) {
    const size_t end = QuoteEnd(start, '\'', true);
    size_t next = end;
    while (absl::ascii_isspace(At(next)) || (At(next) == '-' && At(next + 1) == '-')) {
      next = At(next) == '-' ? CommentEnd(next) : next + 1;
    }
    if (At(next) != '\'' || sql_.substr(end, next - end).find_first_of("\r\n") == kNowhere) {
      return end;
    }
    start = next;
  }
}

// `start` itself where no dollar quote starts.
size_t Scanner::DollarQuoteEnd(size_t start) const {
  size_t i = start + 1;
  if (StartsName(At(i))) {
    while (ContinuesName(At(i))) ++i;
  }
  if (At(i) != '$') return start;
  const std::string_view tag = sql_.substr(start, i + 1 - start);
  const size_t close = sql_.find(tag, i + 1);
  return close == kNowhere ? sql_.size() : close + tag.size();
}

// `start` itself where the colon starts no parameter.
size_t Scanner::ParameterEnd(size_t start) const {
  const bool after_key = start > 0 && sql_[start - 1] == '\'';  // json_object('key':value)
  if (after_key || (brackets_ > 0 && EndsOperand(last_)) || EndsLabel(start)) return start;
  const char quote = At(start + 1);
  const bool quoted = quote == '\'' || quote == '"';
  size_t i = start + (quoted ? 2 : 1);
  if (!StartsName(At(i))) return start;
  while (ContinuesName(At(i))) ++i;
  if (!quoted) return i;
  return At(i) == quote ? i + 1 : start;
}

std::pair<Token::Kind, size_t> Scanner::TokenAt(size_t start) const {
  if (const size_t end = CodeMarkEnd(start); end != start) return {Token::Kind::kCodeMark, end};
  if (DelimiterAt(start)) return {Token::Kind::kDelimiter, start + delimiter_.size()};
  const char c = sql_[start];
  if (c == '\'' || c == '"')
    return {Token::Kind::kQuoted, QuoteEnd(start, c, syntax_->backslash_escapes)};
  if (c == '`' && syntax_->backtick_names) return {Token::Kind::kQuoted, QuoteEnd(start, c, false)};
  if (c == '[' && syntax_->bracket_names)
    return {Token::Kind::kQuoted, QuoteEnd(start, ']', false)};
  if (syntax_->escape_strings && (c == 'e' || c == 'E') && At(start + 1) == '\'') {
    return {Token::Kind::kQuoted, EscapeStringEnd(start + 1)};
  }
  if (syntax_->dollar_quotes && c == '$') {
    if (const size_t end = DollarQuoteEnd(start); end != start) return {Token::Kind::kQuoted, end};
  }
  if (c == ':') {
    if (At(start + 1) == ':') return {Token::Kind::kSymbol, start + 2};
    if (const size_t end = ParameterEnd(start); end != start) {
      return {At(start + 1) == '"' ? Token::Kind::kName : Token::Kind::kValue, end};
    }
  }
  if (!ContinuesName(c) && c != '$') return {Token::Kind::kSymbol, start + 1};
  size_t end = start + 1;
  while ((ContinuesName(At(end)) || (At(end) == '$' && StartsName(c))) && !DelimiterAt(end)) ++end;
  return {Token::Kind::kWord, end};
}

Token Scanner::Next() {
  Token token = NextOrMark();
  while (token.kind == Token::Kind::kCodeMark) token = NextOrMark();
  return token;
}

Token Scanner::NextOrMark() {
  const bool closed = SkipBlanks();
  const size_t start = position_;
  if (start == sql_.size()) return {.offset = start};
  const auto [kind, end] =
      closed ? TokenAt(start) : std::pair(Token::Kind::kOpenComment, sql_.size());
  position_ = end;
  const Token token{kind, sql_.substr(start, end - start), start};
  if (kind == Token::Kind::kSymbol) {
    if (token.text[0] == '[') ++brackets_;
    if (token.text[0] == ']' && brackets_ > 0) --brackets_;
    if (token.text[0] == ';') brackets_ = 0;
  }
  if (kind == Token::Kind::kCodeMark) {
    in_code_comment_ = !in_code_comment_;
  } else {
    last_ = token;
  }
  return token;
}

std::string QuoteName(const Dialect& dialect, std::string_view name) {
  return QuoteWith(dialect.syntax().name_quote, name);
}

}  // namespace windlass::sql
