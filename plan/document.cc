#include "plan/document.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "plan/limits.h"
#include "plan/text_file.h"

namespace windlass::plan {
namespace {

// A pass over the text before the parser's, which recurses on dotted keys without a limit, and
// does not tell where a string's first character stands.
class Survey {
 public:
  explicit Survey(std::string_view text) : text_(text) {}

  bool WithinLimits(Mistakes& mistakes) {
    size_t depth = 0;
    size_t dots = 0;
    size_t values = 0;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == '"' || c == '\'') SkipString(c);
      if (c == '#') at_ = std::min(text_.find('\n', at_), text_.size());
      if (c == '\n') ++line_;
      if (c == '[' || c == '{') ++depth;
      if ((c == ']' || c == '}') && depth > 0) --depth;
      if (c == '.') ++dots;
      if (c == '\n' || c == ',' || c == '=') dots = 0;
      if (c == ',' || c == '=' || c == '.' || c == '[') ++values;
      if (depth > kMaxNesting || dots >= kMaxNesting) {
        mistakes.Add(line_, "this is nested deeper than the limit of {} levels", kMaxNesting);
        return false;
      }
      if (values > kMaxValues) {
        mistakes.Add(line_, "the plan passes the limit of {} values here; split it", kMaxValues);
        return false;
      }
    }
    return true;
  }

  // TOML drops a line end that directly follows the opening quotes.
  bool OpensWithLineEnd(int line) const { return std::ranges::binary_search(openings_, line); }

 private:
  void SkipString(char quote) {
    const std::string two(2, quote);
    const bool multiline = text_.substr(at_).starts_with(two);
    if (multiline) at_ += 2;
    if (multiline && text_.substr(at_).starts_with('\n')) openings_.push_back(line_);
    for (bool escaped = false; at_ < text_.size();) {
      const char c = text_[at_++];
      if (c == '\n') ++line_;
      if (c == quote && !escaped) {
        if (!multiline) return;
        if (text_.substr(at_).starts_with(two)) {
          at_ = std::min(text_.find_first_not_of(quote, at_), text_.size());
          return;
        }
      }
      escaped = !escaped && c == '\\' && quote == '"';
    }
  }

  std::string_view text_;
  size_t at_ = 0;
  int line_ = 1;
  std::vector<int> openings_;
};

// Empties `node` as it goes, so that the two trees never both take their full room.
Value Convert(toml::node& node, const Survey& survey) {
  using Kind = Value::Kind;
  Value value;
  value.line = value.text_line = std::max(1, static_cast<int>(node.source().begin.line));
  const auto set = [&value](Kind kind, Scalar scalar) {
    value.kind = kind;
    value.scalar = std::move(scalar);
  };
  if (toml::table* table = node.as_table()) {
    std::vector<std::pair<const toml::key*, toml::node*>> members;
    for (auto&& [key, member] : *table) members.emplace_back(&key, &member);
    std::ranges::sort(members, [](const auto& a, const auto& b) {
      return a.first->source().begin < b.first->source().begin;
    });
    value.items.reserve(members.size());
    for (const auto& [key, member] : members) {
      value.items.push_back(Convert(*member, survey));
      value.items.back().key = key->str();
    }
    table->clear();
  } else if (toml::array* list = node.as_array()) {
    value.kind = Kind::kList;
    value.items.reserve(list->size());
    for (toml::node& item : *list) value.items.push_back(Convert(item, survey));
    list->clear();
  } else if (auto* text = node.as_string()) {
    set(Kind::kString, std::move(text->get()));
    const bool spans_lines = node.source().end.line > node.source().begin.line;
    if (spans_lines && survey.OpensWithLineEnd(value.line)) ++value.text_line;
  } else if (const auto* integer = node.as_integer()) {
    set(Kind::kInteger, integer->get());
  } else if (const auto* number = node.as_floating_point()) {
    set(Kind::kFloat, number->get());
  } else if (const auto* flag = node.as_boolean()) {
    set(Kind::kBool, flag->get());
  } else {
    std::ostringstream spelling;
    if (const auto* date = node.as_date()) spelling << date->get();
    if (const auto* time = node.as_time()) spelling << time->get();
    if (const auto* both = node.as_date_time()) spelling << both->get();
    set(Kind::kTime, spelling.str());
  }
  return value;
}

// The parser's complaint, less what it quotes from the text: that may be part of a password.
std::string Complaint(const toml::parse_error& error) {
  std::string words(error.description());
  if (words.find("cannot redefine") != std::string::npos) return words;  // quotes only a key
  if (words.find("escape sequence") != std::string::npos) {
    return "unknown escape sequence; a string with backslashes goes in single quotes";
  }
  if (const size_t saw = words.find(", saw "); saw != std::string::npos) words.resize(saw);
  if (const size_t quote = words.find(": '"); quote != std::string::npos) {
    words.replace(quote + 2, words.rfind('\'') - quote - 1, "this");
  }
  if (words.starts_with("Error while")) words.replace(0, 1, "e");
  return words;
}

// The likely cause of a syntax error, from its line: mostly what a web page or a word processor
// leaves in pasted text.
std::string_view SyntaxAdvice(std::string_view text, size_t line) {
  while (line-- > 1) text.remove_prefix(text.find('\n') + 1);
  text = text.substr(0, text.find('\n'));
  const auto has = [text](std::string_view part) { return text.find(part) != text.npos; };
  if (text.starts_with("```")) return "; remove this Markdown fence";
  if (has("\u00A0")) return "; the line has a no-break space, so type its spaces again";
  if (has("\u201C") || has("\u2018")) return "; the line has curly quotes, so type them again";
  const bool unquoted = has("=") && !has("\"") && !has("'");
  return unquoted ? "; text and durations go in quotes, as in \"5m\"" : "";
}

}  // namespace

const Value* Value::Find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Value::key);
  return found == items.end() ? nullptr : &*found;
}

std::optional<Value> ParseDocument(std::string bytes, Mistakes& mistakes) {
  const absl::StatusOr<std::string> text = CleanText(std::move(bytes));
  if (!text.ok()) {
    mistakes.Add(std::stoi(DetailOf(text.status(), Detail::kPlace)), "{}",
                 MessageOf(text.status()));
    return std::nullopt;
  }
  Survey survey(*text);
  if (!survey.WithinLimits(mistakes)) return std::nullopt;
  try {
    toml::table table = toml::parse(*text);
    return Convert(table, survey);
  } catch (const toml::parse_error& error) {
    const toml::source_position at = error.source().begin;
    mistakes.Add(std::max(1, static_cast<int>(at.line)), "not valid TOML at column {}: {}{}",
                 at.column, Complaint(error), SyntaxAdvice(*text, at.line));
    return std::nullopt;
  }
}

}  // namespace windlass::plan
