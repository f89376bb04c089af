#include "sql/statement.h"

#include <algorithm>
#include <array>
#include <set>

#include "sql/blocks.h"
#include "sql/dialect.h"
#include "sql/scanner.h"

namespace windlass::sql {
namespace {

constexpr size_t kLongestStatement = size_t{16} << 20;

absl::Status RefusalAt(size_t offset, std::string_view message, std::string_view next) {
  return With(With(BadInput(message), Detail::kOffset, std::to_string(offset)), Detail::kNext,
              next);
}

// The tokens of one statement so far. The databases' own parsers cannot split for us: they stop at
// a :name, at a mistake, or at a table that an earlier statement will make.
class OpenStatement {
 public:
  explicit OpenStatement(const Dialect& dialect) : bodies_(dialect.syntax().bodies) {}

  bool empty() const { return count_ == 0; }
  // Both include the marks of comments that hold SQL.
  size_t begin() const { return begin_; }
  size_t end() const { return end_; }

  // Whether a semicolon here ends the statement. Bodies of triggers and functions hold their own,
  // as do the parentheses of CREATE RULE.
  bool Complete(const Scanner& scanner) const {
    // Whoever names a delimiter has said where a routine ends.
    if (scanner.has_delimiter() ? blocks_.in_routine() : blocks_.open()) return false;
    return !scanner.in_code_comment() && !in_body_ && (depth_ == 0 || !head_[0].Is("create"));
  }

  void Add(const Token& token) {
    begin_ = std::min(begin_, token.offset);
    end_ = token.offset + token.text.size();
    if (token.kind == Token::Kind::kCodeMark) return;
    if (bodies_ == Bodies::kBlocks) blocks_.Add(token);
    if (count_ < head_.size()) head_[count_] = token;
    ++count_;
    if (token.kind == Token::Kind::kSymbol && bodies_ == Bodies::kAtomic) {
      if (token.Is("(")) ++depth_;
      if (token.Is(")") && depth_ > 0) --depth_;
    } else if (token.kind == Token::Kind::kWord) {
      if (in_body_) {
        in_body_ = !(token.Is("end") && (last_.Is(";") || last_.offset == body_start_));
      } else if (OpensBody(token)) {
        in_body_ = true;
        body_start_ = token.offset;
      }
      if (head_[0].Is("copy") && depth_ == 0 && last_.IsAny({"from", "to"}) &&
          token.IsAny({"stdin", "stdout"})) {
        copies_with_client_ = true;
      }
    }
    last_ = token;
  }

  absl::Status Check() const {
    if (ControlsTransaction()) {
      return RefusalAt(begin(),
                       fmt::format("`{}` would part the step's data from its receipt: windlass "
                                   "begins and ends each step's transaction itself",
                                   head_[0].text),
                       "remove the statement; make separate steps of what must commit separately");
    }
    if (copies_with_client_) {
      return RefusalAt(begin(), "COPY has no STDIN or STDOUT in a step",
                       "load the rows with a `csv` or a `query` step");
    }
    if (head_[0].Is("\\") || head_[0].Is(".")) {
      return RefusalAt(begin(), "this is a command of the database's shell, not SQL",
                       "remove it, or run the script through that shell as a `command` step");
    }
    if (end() - begin() > kLongestStatement) {
      return RefusalAt(begin(), "the statement is longer than the limit of 16 MiB",
                       "split it, or load its rows with a `csv` step");
    }
    return absl::OkStatus();
  }

 private:
  bool OpensBody(const Token& token) const {
    if (!head_[0].Is("create") || bodies_ == Bodies::kBlocks) return false;
    if (bodies_ == Bodies::kTriggers) {
      return token.Is("trigger") &&
             (count_ == 2 || (count_ == 3 && last_.IsAny({"temp", "temporary"})));
    }
    return token.Is("atomic") && last_.Is("begin") && depth_ == 0 &&
           head_[head_[1].Is("or") ? 3 : 1].IsAny({"function", "procedure"});
  }

  bool ControlsTransaction() const {
    const Token& first = head_[0];
    if (first.Is("rollback")) {
      return std::ranges::none_of(head_, [](const Token& token) { return token.Is("to"); });
    }
    if (first.Is("prepare")) {
      return head_[1].Is("transaction") && !head_[2].IsAny({"as", "("});
    }
    return first.IsAny({"abort", "begin", "commit", "end", "start", "xa"}) ||
           (first.Is("set") && head_[1].Is("autocommit"));
  }

  Bodies bodies_;
  std::array<Token, 4> head_;
  Token last_;
  Blocks blocks_;
  size_t begin_ = std::string_view::npos;
  size_t end_ = 0;
  size_t count_ = 0;
  size_t depth_ = 0;
  bool in_body_ = false;
  size_t body_start_ = 0;
  bool copies_with_client_ = false;
};

}  // namespace

absl::StatusOr<std::vector<Statement>> Split(const Dialect& dialect, std::string_view script) {
  if (const size_t nul = script.find('\0'); nul != std::string_view::npos) {
    return RefusalAt(nul, "the SQL holds a NUL byte", "save it as UTF-8");
  }
  std::vector<Statement> statements;
  int line = 1;
  int column = 1;
  size_t counted = 0;
  size_t mark = 0;
  Scanner scanner(dialect, script);
  OpenStatement open(dialect);
  while (true) {
    const Token token = scanner.NextOrMark();
    if (token.kind == Token::Kind::kCodeMark) mark = token.offset;
    const bool ends = token.end() || token.kind == Token::Kind::kDelimiter;
    if (token.kind == Token::Kind::kOpenComment || (ends && scanner.in_code_comment())) {
      return RefusalAt(ends ? mark : token.offset, "this comment is never closed",
                       "end it with `*/`");
    }
    if (!ends && !(token.Is(";") && open.Complete(scanner))) {
      open.Add(token);
      continue;
    }
    if (!open.empty()) {
      WL_TRY(open.Check());
      for (const char c : script.substr(counted, open.begin() - counted)) {
        if ((static_cast<unsigned char>(c) & 0xc0) != 0x80) ++column;
        if (c != '\n') continue;
        ++line;
        column = 1;
      }
      counted = open.begin();
      statements.push_back(
          {std::string(script.substr(counted, open.end() - counted)), line, column});
    }
    if (token.end()) return statements;
    open = OpenStatement(dialect);
  }
}

std::vector<std::string> ParameterNames(const Dialect& dialect, std::string_view sql) {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  Scanner scanner(dialect, sql);
  for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.parameter() && seen.insert(token.name()).second) names.emplace_back(token.name());
  }
  return names;
}

}  // namespace windlass::sql
