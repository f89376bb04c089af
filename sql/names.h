// The names of tables, as people write them and as SQL holds them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "sql/scanner.h"

namespace windlass::sql {

// A table's name as people write it: `t`, `s.t`, `"My Table"`, `[t]`, or in backticks.
struct TableName {
  std::string schema;  // empty for the default; both are without their quotes
  std::string name;
  bool schema_quoted = false;
  bool name_quoted = false;
};

// BadInput for an open quote, an empty part or more than two parts.
absl::StatusOr<TableName> ParseTableName(std::string_view written);

// The text that ParseTableName reads as `name`.
std::string WriteTableName(const TableName& name);

// `identifier` between two `quote`s, with those inside it doubled.
std::string QuoteWith(char quote, std::string_view identifier);

// The name that a word or a quoted token stands for; empty for any other token.
std::string NameIn(const Token& token);

// The words and quoted names of `sql`, in lower case.
std::vector<std::string> WordsOf(const Dialect& dialect, std::string_view sql);

// A table's name in lower case, without its schema and quotes.
std::string BareName(const std::string& written);

}  // namespace windlass::sql
