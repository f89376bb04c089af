#include "database/tables.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

namespace windlass::database {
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

std::string JoinColumns(const std::vector<std::string>& names, std::string_view pattern,
                        std::string_view glue) {
  std::string list;
  for (const std::string& name : names) {
    if (!list.empty()) list += glue;
    list += fmt::format(fmt::runtime(pattern), name);
  }
  return list;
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

std::string QuoteWith(char quote, std::string_view identifier) {
  std::string quoted(1, quote);
  for (const char c : identifier) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

const Column* Table::Find(std::string_view column) const {
  const Column* alike = nullptr;
  int count = 0;
  for (const Column& candidate : columns) {
    if (candidate.name == column) return &candidate;
    if (absl::EqualsIgnoreCase(candidate.name, ToAbsl(column))) {
      alike = &candidate;
      ++count;
    }
  }
  return count == 1 ? alike : nullptr;
}

absl::StatusOr<std::string> Tables::QuoteTable(std::string_view written) const {
  WL_ASSIGN(const TableName parsed, ParseTableName(written));
  return (parsed.schema.empty() ? "" : Quote(parsed.schema) + ".") + Quote(parsed.name);
}

bool Table::UpsertsByInsert(std::span<const Column> written, std::span<const size_t> key) const {
  for (const Column& column : columns) {
    if (column.nullable || column.has_default || column.generated) continue;
    if (std::ranges::find(written, column.name, &Column::name) == written.end()) return false;
  }
  std::vector<std::string> names;
  names.reserve(key.size());
  for (const size_t place : key) names.push_back(written[place].name);
  return std::ranges::any_of(
      unique_keys, [&](const auto& unique) { return std::ranges::is_permutation(unique, names); });
}

ColumnLists::ColumnLists(const Tables& tables, std::span<const Column> columns,
                         std::span<const size_t> key) {
  for (size_t i = 0; i < columns.size(); ++i) {
    all_.push_back(tables.Quote(columns[i].name));
    if (std::ranges::find(key, i) == key.end()) rest_.push_back(all_.back());
  }
  for (const size_t place : key) key_.push_back(all_[place]);
}

std::string ColumnLists::All(std::string_view pattern, std::string_view glue) const {
  return JoinColumns(all_, pattern, glue);
}

std::string ColumnLists::Key(std::string_view pattern, std::string_view glue) const {
  return JoinColumns(key_, pattern, glue);
}

std::string ColumnLists::Rest(std::string_view pattern) const {
  return JoinColumns(rest_, pattern, ", ");
}

}  // namespace windlass::database
