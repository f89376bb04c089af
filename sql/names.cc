#include "sql/names.h"

#include <absl/strings/ascii.h>

#include <optional>
#include <utility>

namespace windlass::sql {
namespace {

struct NamePart {
  std::string text;
  bool quoted = false;
};

std::string_view WithoutOuterSpaces(std::string_view text) {
  return ToStd(absl::StripAsciiWhitespace(ToAbsl(text)));
}

// Takes one part off the front of `rest`, up to a dot or the end.
std::optional<NamePart> TakeNamePart(std::string_view& rest) {
  rest = WithoutOuterSpaces(rest);
  if (rest.empty()) return std::nullopt;
  if (rest[0] != '"' && rest[0] != '`' && rest[0] != '[') {
    const std::string_view bare = rest.substr(0, rest.find('.'));
    rest.remove_prefix(bare.size());
    return NamePart{std::string(WithoutOuterSpaces(bare)), false};
  }
  const char close = rest[0] == '[' ? ']' : rest[0];
  NamePart part{"", true};
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == close && (++i == rest.size() || rest[i] != close)) {
      rest = WithoutOuterSpaces(rest.substr(i));
      return part;
    }
    part.text += rest[i];
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<TableName> ParseTableName(std::string_view written) {
  std::string_view rest = written;
  std::optional<NamePart> schema = NamePart();
  std::optional<NamePart> name = TakeNamePart(rest);
  if (name && !name->text.empty() && rest.starts_with('.')) {
    rest.remove_prefix(1);
    schema = std::exchange(name, TakeNamePart(rest));
  }
  if (!name || name->text.empty() || !rest.empty() || written.find('\0') != std::string::npos) {
    return BadInput(fmt::format(
        "`{}` is not a table's name: write table or schema.table, with \"quotes\" around a part "
        "that holds a dot",
        written));
  }
  return TableName{schema->text, name->text, schema->quoted, name->quoted};
}

std::string WriteTableName(const TableName& name) {
  const auto part = [](const std::string& text, bool quoted) {
    return quoted ? QuoteWith('"', text) : text;
  };
  const std::string bare = part(name.name, name.name_quoted);
  return name.schema.empty() ? bare : part(name.schema, name.schema_quoted) + "." + bare;
}

std::string QuoteWith(char quote, std::string_view identifier) {
  std::string quoted(1, quote);
  for (const char c : identifier) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string NameIn(const Token& token) {
  if (token.kind == Token::Kind::kWord) return std::string(token.text);
  if (token.kind != Token::Kind::kQuoted) return "";
  const auto parsed = ParseTableName(token.text);
  return parsed.ok() && parsed->name_quoted ? parsed->name : "";
}

std::vector<std::string> WordsOf(const Dialect& dialect, std::string_view sql) {
  std::vector<std::string> words;
  Scanner scanner(dialect, sql);
  for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (const std::string name = NameIn(token); !name.empty()) {
      words.push_back(absl::AsciiStrToLower(name));
    }
  }
  return words;
}

std::string BareName(const std::string& written) {
  const auto parsed = ParseTableName(written);
  return absl::AsciiStrToLower(parsed.ok() ? parsed->name : written);
}

}  // namespace windlass::sql
