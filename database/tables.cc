#include "database/tables.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

namespace windlass::database {
namespace {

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

std::string_view CutName(std::string_view name, size_t limit) {
  if (name.size() <= limit) return name;
  while (limit > 0 && (static_cast<unsigned char>(name[limit]) & 0xC0) == 0x80) --limit;
  return name.substr(0, limit);
}

const Column* Table::Find(std::string_view column) const {
  column = CutName(column, name_limit);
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
  WL_ASSIGN(const sql::TableName parsed, sql::ParseTableName(written));
  return (parsed.schema.empty() ? "" : Quote(parsed.schema) + ".") + Quote(parsed.name);
}

absl::StatusOr<std::unique_ptr<RowWriter>> Tables::WriteNewest(
    const Table& /*table*/, const std::vector<Column>& /*columns*/,
    const std::vector<size_t>& /*key*/, size_t /*newest*/) {
  return Failed("this database cannot upsert with `newest_by`");
}

std::string IsNoOlder(std::string_view offered, std::string_view held) {
  return fmt::format("({1} IS NULL OR {0} >= {1})", offered, held);
}

bool Table::InUniqueKey(const Column& column) const {
  return std::ranges::any_of(
      unique_keys, [&column](const auto& key) { return std::ranges::count(key, column.name) > 0; });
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
