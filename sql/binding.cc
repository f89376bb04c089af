#include "sql/binding.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <optional>

namespace windlass::sql {
namespace {

// PostgreSQL's functions that take arguments of any type, and so give a parameter none.
bool TakesAnyType(const Token& function) {
  return function.IsAny({"array_agg", "concat", "concat_ws", "count", "format", "json_agg",
                         "json_build_array", "json_build_object", "json_object_agg", "jsonb_agg",
                         "jsonb_build_array", "jsonb_build_object", "jsonb_object_agg",
                         "num_nonnulls", "num_nulls", "pg_typeof", "row", "to_json", "to_jsonb"});
}

class Binder {
 public:
  Binder(const Dialect& dialect, Placeholders placeholders, std::string_view sql)
      : dialect_(dialect), placeholders_(placeholders), sql_(sql), scanner_(dialect, sql) {}

  absl::StatusOr<BoundSql> Run(const Bindings& bindings, const SpellValue& spell = {}) {
    std::optional<size_t> native;
    for (Token token = scanner_.Next(); !token.end(); token = scanner_.Next()) {
      if (token.Is("(")) any_type_.push_back(TakesAnyType(last_));
      if (token.Is(")") && !any_type_.empty()) any_type_.pop_back();
      if (token.Is("by")) grouping_ = true;
      if (token.kind == Token::Kind::kWord && token.text[0] == '$') native = token.offset;
      if (token.parameter()) {
        // A server that skips the comment would take a `*/` in the value for the comment's end.
        if (scanner_.in_code_comment()) {
          return ErrorAt(
              token.offset,
              fmt::format("`:{}` cannot be bound inside /*! … */; move it out of the comment",
                          token.name()));
        }
        const auto found = bindings.find(token.name());
        if (found == bindings.end()) {
          return ErrorAt(token.offset, fmt::format("`:{}` is not a var", token.name()));
        }
        if (token.kind == Token::Kind::kName) {
          Replace(token, QuoteName(dialect_, FormatScalar(found->second)));
        } else if (spell) {
          WL_ASSIGN(const std::string literal, spell(found->second));
          Replace(token, fmt::format(" {} ", literal));
        } else {
          Replace(token, Placeholder(token, found->second));
        }
      }
      before_last_ = last_;
      last_ = token;
    }
    if (native && placeholders_ == Placeholders::kNumbered && !bound_.values.empty()) {
      return ErrorAt(*native, "`$1` and the like have no value here; write `:name`");
    }
    bound_.sql += sql_.substr(copied_);
    return std::move(bound_);
  }

 private:
  static absl::Status ErrorAt(size_t offset, std::string_view message) {
    return With(Failed(message), Detail::kOffset, std::to_string(offset));
  }

  void Replace(const Token& token, const std::string& text) {
    bound_.sql += sql_.substr(copied_, token.offset - copied_);
    copied_ = token.offset + token.text.size();
    // Spaces keep the replacement from running into its neighbours.
    const auto joins = [](char c) { return absl::ascii_isalnum(c) || c == '"' || c == '$'; };
    if (!bound_.sql.empty() && joins(bound_.sql.back())) bound_.sql += ' ';
    bound_.shifts.push_back({bound_.sql.size(), token.offset});
    bound_.sql += text;
    if (copied_ < sql_.size() && joins(sql_[copied_])) bound_.sql += ' ';
    bound_.shifts.push_back({bound_.sql.size(), copied_});
  }

  std::string Placeholder(const Token& token, const Scalar& value) {
    if (placeholders_ == Placeholders::kQuestionMarks) {
      bound_.values.push_back({value});
      return "?";
    }
    // A string takes its type from where it stands, so each use is a parameter of its own. Yet
    // GROUP BY and ORDER BY must repeat an expression with the very same parameter: there, a use
    // shares that of an earlier one with the same two tokens before or after it.
    Scanner ahead = scanner_;
    const Token next = ahead.Next();
    std::vector<std::string> keys = {std::string(token.name())};
    const bool typed = !std::holds_alternative<std::string>(value);
    if (!typed) {
      keys = {Context("<", token, before_last_, last_), Context(">", token, next, ahead.Next())};
    }
    for (const std::string& key : keys) {
      const auto found = numbers_.find(key);
      if ((typed || grouping_) && found != numbers_.end()) return fmt::format("${}", found->second);
    }
    const bool argument = last_.IsAny({"(", ","}) && next.IsAny({",", ")"});
    const bool needs_type = next.Is("is") || (argument && !any_type_.empty() && any_type_.back());
    bound_.values.push_back({value, needs_type});
    for (std::string& key : keys) numbers_.emplace(std::move(key), bound_.values.size());
    return fmt::format("${}", bound_.values.size());
  }

  static std::string Context(const char* side, const Token& token, const Token& a, const Token& b) {
    return side + std::string(token.name()) +
           absl::AsciiStrToLower(fmt::format(" {} {}", a.text, b.text));
  }

  const Dialect& dialect_;
  Placeholders placeholders_;
  std::string_view sql_;
  Scanner scanner_;
  BoundSql bound_;
  size_t copied_ = 0;
  Token last_;
  Token before_last_;
  std::vector<bool> any_type_;  // for each open parenthesis
  bool grouping_ = false;
  std::map<std::string, size_t> numbers_;
};

}  // namespace

size_t BoundSql::WrittenOffset(size_t offset) const {
  const auto after = std::ranges::upper_bound(shifts, offset, {}, &Shift::bound);
  if (after == shifts.begin()) return offset;
  const size_t written = std::prev(after)->written + (offset - std::prev(after)->bound);
  return after == shifts.end() ? written : std::min(written, after->written);
}

absl::StatusOr<BoundSql> Bind(const Dialect& dialect, Placeholders placeholders,
                              std::string_view sql, const Bindings& bindings) {
  if (sql.find(':') == std::string_view::npos) return BoundSql{.sql = std::string(sql)};
  return Binder(dialect, placeholders, sql).Run(bindings);
}

absl::StatusOr<BoundSql> BindAsLiterals(const Dialect& dialect, std::string_view sql,
                                        const Bindings& bindings, const SpellValue& spell) {
  return Binder(dialect, Placeholders::kQuestionMarks, sql).Run(bindings, spell);
}

}  // namespace windlass::sql
